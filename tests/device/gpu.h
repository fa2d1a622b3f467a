/* A rank's GPU, through the driver's own interface: the stand-in's or a real one. */
#pragma once

#include "driver/stand_in.h"
#include "support/oracle.h"
#include "support/suite.h"

#include <cuda.h>
#include <stdatomic.h>

#define CHECK_CUDA(call) CHECK_EQUAL(call, CUDA_SUCCESS)
#define ON_HARDWARE (!stand_in_count)

typedef enum { PAGEABLE, PINNED, PLAIN, POOLED, MANAGED, STORAGE_KINDS } storage;

/* Ranks take the devices in turn. This thread's calls, and all that follows here, then use the stream `call_stream`:
 * a new one, or the default stream. */
void gpu_open(const member *me, bool own_stream);
void gpu_select(int rank);
int gpu_count(void);

/* Whether every two of the devices that `size` ranks use can reach each other. */
bool gpu_are_peers(int size);

void *gpu_allocate(storage kind, size_t bytes);
void gpu_free(storage kind, void *memory);
void gpu_copy(const void *src, size_t bytes, void *dst);
void gpu_drain(void);

/* Has the oracle draw this thread's buffers from a set of kinds. */
void gpu_keep_buffers_in(unsigned kinds, uint64_t seed);

/* Device memory that holds `count` ints of `value`, and the check for that. Both follow the stream. */
int *gpu_ints(storage kind, size_t count, int value);
void gpu_check_ints(const int *ints, size_t count, int value);

/* Holds the stream up until the gate is opened. */
void gate_close(atomic_bool *gate);
void gate_open(atomic_bool *gate);

/* A request on this thread's stream. */
tutti_request *gpu_request(tutti_mode mode);

/* Whether the communicator's last call ran as a kernel. */
bool ran_as_kernel(tutti_comm *comm);
