#include "strided.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    int64_t length;
    int64_t stride_bytes;
} axis;

struct strided {
    char *start;
    char *copy;
    size_t bytes;
    size_t run_bytes; /* that are contiguous in the array */
    /* A device's array crosses in one piece, gaps included, through a mirror of its span on the host. */
    char *mirror;
    int64_t lowest_byte; /* of the span, from `start` */
    size_t span_bytes;
    int axis_count;
    axis axes[]; /* around the runs, the fastest first */
};

typedef struct {
    enum { PACK, UNPACK, UNPACK_TO_DEVICE } direction;
    char *cursor; /* in the copy */
    void *stream;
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
    free(s);
}

void *strided_copy(const strided *s)
{
    return s->copy;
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

static tutti_status move_line(const strided *s, char *line, motion *m)
{
    axis along = s->axes[0];
    int64_t step = (int64_t)s->run_bytes;
    char *copy = m->cursor;
    m->cursor += along.length * step;
    if (m->direction == PACK)
        copy_line(copy, step, line, along.stride_bytes, along.length, s->run_bytes);
    if (m->direction == UNPACK)
        copy_line(line, along.stride_bytes, copy, step, along.length, s->run_bytes);
    tutti_status status = TUTTI_OK;
    for (int64_t i = 0; m->direction == UNPACK_TO_DEVICE && i < along.length && status == TUTTI_OK; i++)
        status = tutti_memory_copy(copy + i * step, line + i * along.stride_bytes, s->run_bytes, m->stream);
    return status;
}

static tutti_status move(const strided *s, int level, char *start, motion *m)
{
    if (level == 0)
        return move_line(s, start, m);
    tutti_status status = TUTTI_OK;
    for (int64_t i = 0; i < s->axes[level].length && status == TUTTI_OK; i++)
        status = move(s, level - 1, start + i * s->axes[level].stride_bytes, m);
    return status;
}

static char *start_on_host(const strided *s)
{
    return s->mirror ? s->mirror - s->lowest_byte : s->start;
}

tutti_status strided_pack(const strided *s, void *stream)
{
    tutti_status status =
        s->mirror ? tutti_memory_copy(s->start + s->lowest_byte, s->mirror, s->span_bytes, stream) : TUTTI_OK;
    return status ? status : move(s, s->axis_count - 1, start_on_host(s), &(motion){PACK, s->copy, NULL});
}

tutti_status strided_unpack(const strided *s, void *stream)
{
    /* The gaps may have changed since they were mirrored, so they must not be written. */
    if (s->mirror && s->span_bytes != s->bytes)
        return move(s, s->axis_count - 1, s->start, &(motion){UNPACK_TO_DEVICE, s->copy, stream});
    move(s, s->axis_count - 1, start_on_host(s), &(motion){UNPACK, s->copy, NULL});
    return s->mirror ? tutti_memory_copy(s->mirror, s->start + s->lowest_byte, s->bytes, stream) : TUTTI_OK;
}
