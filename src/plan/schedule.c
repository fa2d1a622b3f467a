#include "plan/schedule.h"

#include <stdlib.h>

void schedule_empty(schedule *s)
{
    *s = (schedule){.steps = s->steps, .sources = s->sources};
    LIST_CLEAR(s->steps);
    LIST_CLEAR(s->sources);
}

void schedule_free(schedule *s)
{
    free(s->steps.items);
    free(s->sources.items);
}

place schedule_scratch(schedule *s, size_t bytes)
{
    size_t offset = round_up(s->scratch_bytes, bytes < LINE_BYTES ? sizeof(max_align_t) / 2 : LINE_BYTES);
    s->scratch_bytes = offset + bytes;
    return (place){.offset = offset, .buffer = BUFFER_SCRATCH};
}

void schedule_message(schedule *s, bool sends, int peer, place at, size_t bytes)
{
    LIST_ADD(s->steps, (step){.kind = sends ? STEP_SEND : STEP_RECEIVE, .peer = peer, .at = at, .length = bytes});
    s->message_count++;
    *(sends ? &s->total.bytes_sent : &s->total.bytes_received) += bytes;
}

void schedule_source(schedule *s, place from)
{
    LIST_ADD(s->sources, from);
}

void schedule_copy(schedule *s, place from, place to, size_t bytes)
{
    if (s->steps.count && !s->sources.failed) {
        step *last = &s->steps.items[s->steps.count - 1];
        if (last->kind == STEP_COPY && place_equal(place_after(last->at, last->length), to) &&
            place_equal(place_after(s->sources.items[last->first_source], last->length), from)) {
            last->length += bytes;
            return;
        }
    }
    LIST_ADD(s->steps,
             (step){.kind = STEP_COPY, .at = to, .length = bytes, .first_source = s->sources.count, .source_count = 1});
    schedule_source(s, from);
}

void schedule_fold(schedule *s, int source_count, int ranks, place to, size_t count)
{
    LIST_ADD(s->steps, (step){.kind = STEP_FOLD,
                              .at = to,
                              .length = count,
                              .first_source = s->sources.count - (size_t)source_count,
                              .source_count = source_count,
                              .ranks = ranks});
    if (source_count > s->most_sources)
        s->most_sources = source_count;
    s->total.folds += count * (size_t)(source_count - 1);
}

void schedule_end_round(schedule *s)
{
    for (size_t i = s->steps.count; i-- > 0 && s->steps.items[i].kind != STEP_WAIT;)
        if (s->steps.items[i].kind == STEP_SEND || s->steps.items[i].kind == STEP_RECEIVE) {
            LIST_ADD(s->steps, (step){.kind = STEP_WAIT});
            s->total.steps++;
            return;
        }
}
