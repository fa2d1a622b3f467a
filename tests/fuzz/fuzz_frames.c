/* Feeds a channel any bytes, in pieces of any size, while receives and sends come and go. The sanitizers watch the
 * buffers, which have exactly the size that their letters state. */
#include "net/channel.h"

#include <stdlib.h>

enum { LETTER_COUNT = 6 };

typedef struct {
    wire base;
    const uint8_t *data;
    size_t bytes;
    size_t allowance; /* what may move before the next pause */
} script;

static ssize_t script_write(wire *base, const struct iovec *parts, int part_count)
{
    script *s = (script *)base;
    char copy[256];
    size_t bytes = part_count ? size_min(parts[0].iov_len, size_min(s->allowance, sizeof copy)) : 0;
    memcpy(copy, parts[0].iov_base, bytes);
    s->allowance -= bytes;
    return (ssize_t)bytes;
}

static ssize_t script_read(wire *base, void *data, size_t bytes)
{
    script *s = (script *)base;
    bytes = size_min(bytes, size_min(s->bytes, s->allowance));
    memcpy(data, s->data, bytes);
    s->data += bytes;
    s->bytes -= bytes;
    s->allowance -= bytes;
    return (ssize_t)bytes;
}

static void script_close(wire *base)
{
    (void)base;
}

static uint8_t next_byte(script *s)
{
    if (!s->bytes)
        return 0;
    s->bytes--;
    return *s->data++;
}

static void take_back(mailroom *room, channel *c, letter *l)
{
    if (l->data && letter_poll(l) == LETTER_PENDING)
        channel_cancel(room, l->peer == POST_ANY_PEER ? NULL : c, l);
    free(l->data);
    l->data = NULL;
}

static void post_letter(mailroom *room, channel *c, letter *l, uint8_t choice, size_t bytes)
{
    *l = (letter){.tag = choice & 1, .peer = choice & 2 ? POST_ANY_PEER : 0, .bytes = bytes};
    l->data = calloc(bytes + !bytes, 1);
    parcel *waiting = channel_find(c, l);
    if (choice & 4) {
        l->peer = 0;
        channel_send(c, l);
    } else if (waiting) {
        channel_claim(c, l, waiting);
    } else {
        channel_await(room, l->peer == POST_ANY_PEER ? NULL : c, l);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static const wire_kind kind = {.write = script_write, .read = script_read, .close = script_close};
    script s = {{&kind}, data, bytes, 0};
    mailroom room = {.from_anyone = TAILQ_HEAD_INITIALIZER(room.from_anyone), .credit_bytes = 512};
    letter letters[LETTER_COUNT] = {0};
    channel c;
    channel_init(&c, &room, 0);
    c.wire = &s.base;

    while (s.bytes) {
        uint8_t choice = next_byte(&s);
        letter *l = &letters[choice / 16 % LETTER_COUNT];
        s.allowance = next_byte(&s);
        if (choice & 8) {
            take_back(&room, &c, l);
            post_letter(&room, &c, l, choice, 2 * s.allowance);
        } else if (choice & 1) {
            channel_write(&c);
        } else {
            channel_read(&c);
        }
    }
    for (size_t i = 0; i < LETTER_COUNT; i++)
        take_back(&room, &c, &letters[i]);
    channel_destroy(&c);
    return 0;
}
