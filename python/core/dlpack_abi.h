/* The part of DLPack's binary interface, up to version 1.3, that a consumer needs. */
#pragma once

#include <Python.h>

enum { DL_MAJOR = 1, DL_MINOR = 3 };
enum { DL_CPU = 1, DL_CUDA = 2, DL_CUDA_HOST = 3, DL_CUDA_MANAGED = 13 };
enum { DL_INT, DL_UINT, DL_FLOAT, DL_BFLOAT = 4, DL_COMPLEX, DL_BOOL, DL_FLOAT8_E4M3FN = 10, DL_FLOAT8_E5M2 = 12 };
enum { DL_READ_ONLY = 1, DL_IS_COPIED = 2 };
enum { DL_LEGACY_STREAM = 1 }; /* CUDA's null stream, as __dlpack__() spells it */

typedef struct {
    char *data;
    int32_t device_type;
    int32_t device_id;
    int32_t axis_count;
    uint8_t code;
    uint8_t bits;
    uint16_t lanes;
    int64_t *shape;
    int64_t *strides; /* in elements */
    uint64_t byte_offset;
} dl_tensor;

typedef struct dl_unversioned {
    dl_tensor tensor;
    void *context;
    void (*deleter)(struct dl_unversioned *self);
} dl_unversioned;

typedef struct dl_versioned {
    uint32_t major;
    uint32_t minor;
    void *context;
    void (*deleter)(struct dl_versioned *self);
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

/* What a type offers as __dlpack_c_exchange_api__. Its functions return 0, or raise. */
typedef struct dl_exchange {
    uint32_t major;
    uint32_t minor;
    const struct dl_exchange *older;
    void *allocate;
    int (*lend)(PyObject *array, dl_versioned **out); /* orders no stream */
    void *adopt;
    void *describe;
    int (*current_stream)(int32_t device_type, int32_t device_id, void **out);
} dl_exchange;
