/* One rank's recipes and schedules for the calls of one communicator. It remembers those of recent calls. */
#pragma once

#include "plan/build.h"
#include "plan/choose.h"

typedef struct {
    signature sig; /* without number and persistent */
    uint8_t in_place;
    choice_key key;
    recipe recipe;
    size_t chunks;
    /* Unless the call is a `v` form. */
    schedule first;
    schedule last; /* if that is shorter */
    bool last_is_shorter;
} plan;

typedef struct {
    placement *placement;
    const tune *tune;
    int rank;
    builder builder;
    size_t latest;
    size_t oldest;
    plan plans[16];
} planner;

/* `hosts` and `label_limit` are as for placement_create(). */
tutti_status planner_init(planner *p, int rank, int size, const int *hosts, int label_limit, const tune *t);
void planner_free(planner *p);

/* The plan is valid until the next call of this. */
tutti_status planner_plan(planner *p, const call *c, const plan **out);

/* A chunk's schedule. One that was not kept is built in `spare`. */
tutti_status planner_schedule(planner *p, const plan *made, const call *c, size_t chunk, schedule *spare,
                              const schedule **out);
