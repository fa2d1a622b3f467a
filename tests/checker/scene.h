/* One call on all its ranks, with symbols in place of data. */
#pragma once

#include "plan/build.h"

typedef enum { CELL_EMPTY, CELL_ELEMENT, CELL_PARTIAL, CELL_PARTIAL_REST, CELL_RESULT } cell_form;

/* The room of one element. */
typedef struct {
    uint64_t ranks_sum; /* of a random number per rank folded in */
    uint32_t shape;     /* a digest of the order and grouping */
    uint32_t index;     /* of the element in its rank's `src` */
    range ranks;
    cell_form form;
    bool off_tree;
    /* The last rounds in which a send read it and a receive wrote it. */
    int sent_in;
    int received_in;
} cell;

typedef struct {
    cell *cells;
    size_t count;
} cells;

typedef enum { OPERATOR_INEXACT, OPERATOR_EXACT, OPERATOR_NARROW, OPERATOR_PRIVATE, OPERATOR_COUNT } operator_class;

typedef struct {
    call_kind kind;
    bool v_form;
    bool in_place; /* on most ranks, as each may choose */
    operator_class op;
    size_t count;         /* of a block; the most in a `v` form */
    size_t element_bytes; /* a multiple of LINE_BYTES, so that scratch memory is whole cells too */
    int root;
    uint64_t seed;
} scene_options;

typedef struct {
    call call;
    block *blocks;
    cells memory; /* `src` and `dst` lie in it */
    cells buffers[BUFFER_COUNT];
} actor;

typedef struct {
    scene_options options;
    const placement *placement;
    int size;
    fold fold;
    actor *actors;
} scene;

uint64_t scramble(uint64_t x);

void scene_create(const placement *p, const scene_options *options, scene *out);
void scene_destroy(scene *s);

/* Puts the inputs in place and empties the rest. */
void scene_reset(scene *s);

/* What is wrong with the ranks' memory after the call, or null. `any_order` accepts every grouping. */
const char *scene_judge(const scene *s, bool any_order);
