#include "strided.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    int64_t length;
    int64_t stride_bytes;
} axis;

typedef struct {
    size_t start_byte;
    size_t end_byte;
} range;

struct strided {
    char *start;
    char *copy;
    size_t bytes;
    size_t run_bytes; /* that are contiguous in the array */
    /* A device's array crosses in one piece, gaps included, through a mirror of its span on the host. */
    char *mirror;
    int64_t lowest_byte; /* of the span, from `start` */
    size_t span_bytes;
    range *written;       /* the parts of the copy that go back */
    size_t written_count; /* 0 for all of it */
    int axis_count;
    axis axes[]; /* around the runs, the fastest first */
};

typedef struct {
    enum { PACK, UNPACK } direction;
    char *cursor; /* in the copy */
} motion;

static void add_axis(strided *s, axis next)
{
    int64_t reach_bytes = (next.length - 1) * next.stride_bytes;
    s->lowest_byte += reach_bytes < 0 ? reach_bytes : 0;
    s->span_bytes += (size_t)llabs(reach_bytes);
    if (s->axis_count == 0 && next.stride_bytes == (int64_t)s->run_bytes)
        s->run_bytes *= (size_t)next.length;
    else
        s->axes[s->axis_count++] = next;
}

strided *strided_create(const layout *array, size_t count)
{
    strided *s = calloc(1, sizeof *s + (size_t)(array->axis_count + 1) * sizeof(axis));
    if (!s)
        return NULL;
    s->start = array->start;
    s->bytes = count * array->element_bytes;
    s->run_bytes = s->span_bytes = array->element_bytes;
    for (int i = array->axis_count - 1; array->strides && i >= 0; i--)
        if (array->shape[i] > 1)
            add_axis(s, (axis){array->shape[i], array->strides[i] * array->stride_bytes});
    if (s->axis_count == 0) {
        s->run_bytes = s->span_bytes = s->bytes;
        s->axes[s->axis_count++] = (axis){1, 0};
    }
    s->copy = malloc(s->bytes);
    s->mirror = array->on_device ? malloc(s->span_bytes) : NULL;
    if (s->copy && (s->mirror || !array->on_device))
        return s;
    strided_destroy(s);
    return NULL;
}

void strided_destroy(strided *s)
{
    free(s->copy);
    free(s->mirror);
    free(s->written);
    free(s);
}

void *strided_copy(const strided *s)
{
    return s->copy;
}

bool strided_confine(strided *s, size_t block_count, const size_t *offsets, const size_t *counts, size_t unit_bytes)
{
    s->written = calloc(block_count, sizeof *s->written);
    if (!s->written)
        return false;
    size_t covered = 0;
    for (size_t i = 0; i < block_count; i++) {
        s->written[i] = (range){offsets[i] * unit_bytes, (offsets[i] + counts[i]) * unit_bytes};
        covered += counts[i] * unit_bytes;
    }
    s->written_count = covered == s->bytes ? 0 : block_count;
    return true;
}

static inline void copy_runs(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t runs, size_t bytes)
{
    for (int64_t i = 0; i < runs; i++)
        memcpy(to + i * to_step, from + i * from_step, bytes);
}

/* A constant size turns each memcpy() into one move. */
static void copy_line(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t runs, size_t bytes)
{
    if (bytes == 2)
        copy_runs(to, to_step, from, from_step, runs, 2);
    else if (bytes == 4)
        copy_runs(to, to_step, from, from_step, runs, 4);
    else if (bytes == 8)
        copy_runs(to, to_step, from, from_step, runs, 8);
    else
        copy_runs(to, to_step, from, from_step, runs, bytes);
}

static void move_line(const strided *s, char *line, motion *m)
{
    axis along = s->axes[0];
    int64_t step = (int64_t)s->run_bytes;
    char *copy = m->cursor;
    m->cursor += along.length * step;
    if (m->direction == PACK)
        copy_line(copy, step, line, along.stride_bytes, along.length, s->run_bytes);
    else
        copy_line(line, along.stride_bytes, copy, step, along.length, s->run_bytes);
}

static void move(const strided *s, int level, char *start, motion *m)
{
    if (level == 0)
        move_line(s, start, m);
    for (int64_t i = 0; level > 0 && i < s->axes[level].length; i++)
        move(s, level - 1, start + i * s->axes[level].stride_bytes, m);
}

static char *start_on_host(const strided *s)
{
    return s->mirror ? s->mirror - s->lowest_byte : s->start;
}

tutti_status strided_pack(const strided *s, void *stream)
{
    tutti_status status =
        s->mirror ? tutti_memory_copy(s->start + s->lowest_byte, s->mirror, s->span_bytes, stream) : TUTTI_OK;
    if (status == TUTTI_OK)
        move(s, s->axis_count - 1, start_on_host(s), &(motion){PACK, s->copy});
    return status;
}

/* Where a byte of the copy lies in the array. */
static char *locate(const strided *s, size_t byte)
{
    char *place = s->start + byte % s->run_bytes;
    int64_t run = (int64_t)(byte / s->run_bytes);
    for (int i = 0; i < s->axis_count; run /= s->axes[i++].length)
        place += run % s->axes[i].length * s->axes[i].stride_bytes;
    return place;
}

static tutti_status unpack_range(const strided *s, range r, void *stream)
{
    tutti_status status = TUTTI_OK;
    for (size_t at = r.start_byte, bytes; at < r.end_byte && status == TUTTI_OK; at += bytes) {
        size_t rest_of_run = s->run_bytes - at % s->run_bytes;
        bytes = rest_of_run < r.end_byte - at ? rest_of_run : r.end_byte - at;
        if (s->mirror)
            status = tutti_memory_copy(s->copy + at, locate(s, at), bytes, stream);
        else
            memcpy(locate(s, at), s->copy + at, bytes);
    }
    return status;
}

tutti_status strided_unpack(const strided *s, void *stream)
{
    if (s->written_count) {
        tutti_status status = TUTTI_OK;
        for (size_t i = 0; i < s->written_count && status == TUTTI_OK; i++)
            status = unpack_range(s, s->written[i], stream);
        return status;
    }
    /* The gaps may have changed since they were mirrored, so they must not be written. */
    if (s->mirror && s->span_bytes != s->bytes)
        return unpack_range(s, (range){0, s->bytes}, stream);
    move(s, s->axis_count - 1, start_on_host(s), &(motion){UNPACK, s->copy});
    return s->mirror ? tutti_memory_copy(s->mirror, s->start + s->lowest_byte, s->bytes, stream) : TUTTI_OK;
}
