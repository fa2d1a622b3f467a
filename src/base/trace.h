/* A job's trace: one file in Chrome's JSON format, which Perfetto opens, with a process track per rank. Ranks buffer
 * their events and add them under a file lock, so that the file is valid JSON whenever it is not being written. */
#pragma once

#include "tutti.h"

typedef struct trace trace;

/* Something that began at `start_ns` and ends now. */
typedef struct {
    const char *name;
    const char *track; /* within the rank */
    uint64_t track_id;
    bool overlaps; /* with others of its track */
    int64_t start_ns;
    const char *algorithm;
    uint64_t bytes_sent;
    uint64_t bytes_received;
    const char *problem; /* or null */
} trace_event;

/* Makes `folder` if need be. */
tutti_status trace_open(const char *folder, uint64_t job_identity, int rank, trace **out);
void trace_add(trace *t, const trace_event *event);
void trace_flush(trace *t);
void trace_close(trace *t);
