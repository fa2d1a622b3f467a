/* One rank's part in timing and checking one call. */
#pragma once

#include "buffers.h"

#include "plan/call.h"

typedef struct trial trial;

typedef struct {
    const char *name;
    call_kind kind; /* whose shape its buffers have */
    tutti_status (*start)(const trial *t, tutti_request *request);
    enum { EVEN, UNEVEN, RING } form; /* a `v` form; each rank sends to the next */
} exercise;

extern const exercise exercises[];
extern const int exercise_count;

typedef enum { MODE_BLOCKING, MODE_NONBLOCKING, MODE_PERSISTENT, MODE_GROUPED, MODE_COUNT } trial_mode;

typedef struct {
    const exercise *exercise;
    size_t count; /* of a block; on average, in a `v` form */
    tutti_type type;
    tutti_op op;
    int root;
    trial_mode mode;
    bool in_place;
    int64_t warm_up_calls;
    int64_t calls; /* or 0 for as many as take a few hundredths of a second */
} trial_plan;

/* The same on all ranks, but for the names. */
typedef struct {
    double call_ns; /* the slowest rank's mean */
    uint64_t wrong; /* elements, on all ranks together */
    const char *algorithm;
    const char *transport;
} trial_result;

bool exercise_works_in_place(const exercise *e);

/* The blocks in a rank's larger buffer. */
size_t exercise_blocks(const exercise *e, int size);

/* What turns bytes a second into bus bandwidth, as nccl-tests define it. */
double exercise_bus_factor(const exercise *e, int size);

/* Collective. Each of the two buffers holds the larger buffer's blocks. */
trial_result trial_run(tutti_comm *comm, const trial_plan *plan, const buffers *b);
