/* What the stand-in's files share. */
#pragma once

#include "stand_in.h"

#include <cuda.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DEVICES = 8 };

struct CUctx_st {
    int ordinal;
    atomic_bool reaches[MOST_DEVICES];
};

extern _Atomic int64_t counts[COUNTED_KINDS];

#define NEED(condition, error)                                                                                         \
    do {                                                                                                               \
        if (!(condition))                                                                                              \
            return error;                                                                                              \
    } while (0)

/* Every function begins with one of these. */
CUresult admit(const char *function, bool needs_context);
#define NEED_DRIVER() NEED(admit(__func__, false) == CUDA_SUCCESS, admit(__func__, false))
#define NEED_CONTEXT() NEED(admit(__func__, true) == CUDA_SUCCESS, admit(__func__, true))

CUcontext current_context(void);
_Noreturn void undefined(const char *what);
__attribute__((returns_nonnull)) void *duplicate(const void *value, size_t bytes);

/* ---- streams.c ---- */

/* Runs `work` later on the stream's thread, and then frees `argument`. */
CUresult enqueue(CUstream stream, void (*work)(void *argument), void *argument);
CUcontext context_of_stream(CUstream stream);
void drain_context(CUcontext context);

/* For a call that a capture in the global mode forbids to all threads. */
void disturb_captures(void);

/* ---- memory.c ---- */

/* Memory that another process can open. */
typedef struct {
    int pid;
    int fd;
    uint64_t inode;
} shared_file;

shared_file file_create(size_t bytes);

/* Returns null once its owner has closed it. */
void *file_map(shared_file file, size_t bytes, void *at);

/* Where the host finds the bytes that a kernel in `context` addresses. */
void *memory_for_kernel(CUcontext context, CUdeviceptr address, size_t bytes);
