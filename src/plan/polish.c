#include "plan/polish.h"

/* Shorter values stay in the nearest caches anyway. */
#define LONG_BYTES (16 * KIB)

/* From this size on, an output would push the call's own traffic out of the caches. */
#define STREAMED_BYTES MIB

static place *sources_of(const schedule *s, const step *t)
{
    return t->source_count ? &s->sources.items[t->first_source] : NULL;
}

static bool reads_dst(const schedule *s, const step *t)
{
    bool reads = t->kind == STEP_SEND && t->at.buffer == BUFFER_DST;
    for (int i = 0; i < t->source_count; i++)
        reads |= sources_of(s, t)[i].buffer == BUFFER_DST;
    return reads;
}

/* Any read of `dst` counts as a read of all of it. Nothing reads what is received before its round has ended. */
static void mark_last_writes(schedule *s)
{
    bool read_later = false;
    for (size_t i = s->steps.count; i-- > 0;) {
        step *t = &s->steps.items[i];
        if (read_later && t->kind == STEP_WAIT)
            return;
        if (t->at.buffer == BUFFER_DST && t->kind != STEP_SEND)
            t->stream = t->kind == STEP_RECEIVE || !read_later;
        read_later |= reads_dst(s, t);
    }
}

/* ---- Folding over a message. Here elements and partials are equally wide. ---- */

/* The uses of a range of scratch memory. */
typedef struct {
    int count;
    bool whole; /* each is of just that range */
    step *first;
} uses;

static uses find_uses(const schedule *s, place range, size_t bytes, size_t element_bytes)
{
    uses found = {.whole = true};
    for (step *t = s->steps.items; t < s->steps.items + s->steps.count; t++) {
        size_t length = t->kind == STEP_FOLD ? t->length * element_bytes : t->length;
        for (int i = -1; i < t->source_count; i++) {
            place at = i < 0 ? t->at : sources_of(s, t)[i];
            if (at.buffer != BUFFER_SCRATCH || at.offset >= range.offset + bytes || at.offset + length <= range.offset)
                continue;
            found.first = found.count++ ? found.first : t;
            found.whole &= at.offset == range.offset && length == bytes;
        }
    }
    return found;
}

static void relocate(schedule *s, place from, place to)
{
    for (step *t = s->steps.items; t < s->steps.items + s->steps.count; t++)
        if (place_equal(t->at, from))
            t->at.offset = to.offset;
    for (place *at = s->sources.items; at < s->sources.items + s->sources.count; at++)
        if (place_equal(*at, from))
            at->offset = to.offset;
}

/* A fold may write over a message that serves nothing else. If its only other source is input, it then needs nothing
 * that the receive does not, and may run as the message arrives. */
static void reuse_message(schedule *s, step *t, size_t element_bytes)
{
    const place *from = sources_of(s, t);
    size_t bytes = t->length * element_bytes;
    uses result = find_uses(s, t->at, bytes, element_bytes);
    for (int i = 0; i < 2 && result.whole && result.first == t; i++) {
        if (from[i].buffer != BUFFER_SCRATCH)
            continue;
        uses message = find_uses(s, from[i], bytes, element_bytes);
        if (message.count != 2 || !message.whole || message.first->kind != STEP_RECEIVE)
            continue;
        relocate(s, t->at, from[i]);
        if (from[1 - i].buffer == BUFFER_SRC) {
            message.first->joined_steps = (int)(t - message.first);
            t->joined_steps = -message.first->joined_steps;
        }
        return;
    }
}

static bool results_stream(const call *c, int size)
{
    size_t blocks = call_shapes[c->sig.kind].dst_blocks ? (size_t)size : 1;
    return !c->in_place && blocks * c->count * c->sig.element_bytes >= STREAMED_BYTES;
}

void schedule_polish(schedule *s, const call *c, int size)
{
    if (results_stream(c, size))
        mark_last_writes(s);
    size_t element_bytes = c->sig.element_bytes;
    /* A user's function must not run inside the post. */
    if (!c->fold || c->fold->op == FOLD_USER || c->fold->partial_bytes != element_bytes)
        return;
    for (step *t = s->steps.items; t < s->steps.items + s->steps.count; t++)
        if (t->kind == STEP_FOLD && t->source_count == 2 && t->at.buffer == BUFFER_SCRATCH &&
            t->length * element_bytes >= LONG_BYTES)
            reuse_message(s, t, element_bytes);
}
