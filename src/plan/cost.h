/* Predicts a recipe's time without building or running it. The same input gives the same figures on every rank. */
#pragma once

#include "plan/stages.h"

typedef struct {
    double latency; /* seconds from a send to its receive */
    double gap;     /* seconds that a message of any size occupies its path */
    double bytes_per_second;
} path_model;

typedef struct {
    path_model network;             /* a host's link, in each direction; its ranks share it */
    path_model host;                /* one rank's way through shared memory, both directions together */
    double socket_bytes_per_second; /* that one rank can send and receive, together */
    double fold_bytes_per_second;   /* of sources */
    double value_seconds;           /* to start one copy or fold */
} machine;

/* The machine that the library chooses for. */
extern const machine typical_machine;

/* The lengths of a call's blocks, as far as all ranks know them. */
typedef struct {
    size_t longest;
    size_t mean;
} lengths;

typedef struct {
    double seconds;
    double link_bytes; /* on the busiest link, in its busier direction */
    size_t chunks;
    int rounds; /* of one chunk */
} forecast;

lengths call_lengths(const call *c, int size);

/* Also sets the recipe's window. `scratch` is working memory, and says if there was too little. */
forecast cost_predict(const machine *m, const placement *p, const call *c, lengths blocks, pattern *scratch, recipe *r);
