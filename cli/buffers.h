/* The two buffers that a rank of `tutti bench` makes its calls on. */
#pragma once

#include "tutti.h"

typedef enum { MEMORY_MALLOC, MEMORY_HEAP, MEMORY_CUDA, MEMORY_COUNT } buffer_memory;

typedef struct {
    buffer_memory memory;
    size_t bytes;
    char *used[2];  /* by the calls */
    char *shown[2]; /* to the host: the same, or copies of CUDA memory */
} buffers;

/* In 10^9 bytes a second. */
typedef struct {
    double within; /* the device */
    double down;   /* to pinned memory */
    double up;
} copy_rates;

const char *buffers_memory_name(int memory);

/* Ranks take their host's GPUs in turn. */
buffers buffers_create(tutti_comm *comm, buffer_memory memory, size_t bytes);
void buffers_destroy(buffers *b);

/* These copy the first `bytes` of both buffers from and to `shown`. */
void buffers_upload(const buffers *b, size_t bytes);
void buffers_download(const buffers *b, size_t bytes);

/* Waits until the device has run the calls. */
void buffers_drain(const buffers *b);

/* What the GPU of CUDA buffers can do at best: plain copies of their size. */
copy_rates buffers_time_copies(const buffers *b);
