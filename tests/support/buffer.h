/* A call's buffer between guard bytes, with a model of what all of it should hold. */
#pragma once

#include "support/arithmetic.h"

typedef enum { MEMORY_MALLOC, MEMORY_HEAP, MEMORY_READ_ONLY, MEMORY_KINDS } memory_kind;

typedef struct {
    char *data;
    char *model; /* of `data` */
    size_t bytes;
    memory_kind kind;
    char *base;
    size_t lead_bytes;
    size_t total_bytes;
    char *twin; /* of `base`, or null */
    int twin_kind;
} buffer;

/* Where a thread sets this, calls get twins of its buffers, in memory that the host may be unable to touch. */
typedef struct {
    void (*create)(buffer *b);
    void (*destroy)(const buffer *b);
    void (*upload)(const buffer *b);
    void (*download)(const buffer *b);
} twin_keeper;
extern _Thread_local const twin_keeper *buffer_twins;

/* What a call gets for the data. */
static inline char *buffer_address(const buffer *b)
{
    return b->twin ? b->twin + b->lead_bytes : b->data;
}

/* `skew_bytes` moves the data off its alignment. Read-only data ends where an unmapped page begins. */
buffer buffer_create(tutti_comm *comm, size_t bytes, memory_kind kind, size_t skew_bytes);
void buffer_destroy(buffer *b);

/* Sets the model to filler. */
void buffer_clear(buffer *b);

/* Sets the data to the model. */
void buffer_commit(buffer *b);

/* Fails unless the data is the model, as `a` sees it or else exactly, and the guards are whole. */
void buffer_check(const buffer *b, const char *name, const algebra *a);
void buffer_check_guards(const buffer *b, const char *name);
