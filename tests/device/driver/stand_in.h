/* A stand-in for libcuda.so.1, so that the library's CUDA code runs where there is no GPU.
 *
 * The host cannot touch its device addresses, each stream is a thread that dawdles, and the kernels are the library's
 * own source. It returns the errors that CUDA documents, and aborts where CUDA's behaviour is undefined.
 * No stream is ordered with the default one. cuInit() reads:
 *
 *   STAND_IN_DEVICES   how many there are, 1 by default; even ones are sm_90 and odd ones sm_80
 *   STAND_IN_REFUSES   functions that fail, such as cuIpcOpenMemHandle_v2,cuModuleLoadData */
#pragma once

#include <stdint.h>

/* What a device says that it has, so that a test can fill it cheaply. It gives out more. */
enum { CLAIMED_BYTES = 256 << 20 };

typedef enum {
    COUNTED_PINNED, /* allocations, mappings, events and streams that exist */
    COUNTED_MAPPINGS,
    COUNTED_EVENTS,
    COUNTED_STREAMS,
    COUNTED_OPENINGS, /* these only grow */
    COUNTED_UPLOADED_BYTES,
    COUNTED_KINDS
} counted;

/* Weak, so that a program which finds the real driver sees null. */
__attribute__((weak)) int64_t stand_in_count(counted what);

/* Copies from a device to pinned memory stall once they have moved `bytes` more. */
__attribute__((weak)) void stand_in_allow_downloads(int64_t bytes);
