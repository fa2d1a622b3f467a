/* Three processes send the id's creator join messages in any order, with damage. A table that it makes must pass the
 * ranks' check, and that check must survive a damaged one. The links here are the fuzzer's own, so no thread runs. */
#include "boot/link.h"
#include "boot/meeting.h"
#include "boot/rendezvous.h"
#include "boot/table.h"
#include "input.h"

enum { GUESTS = 3, SIZE = 4 };

struct boot_link {
    const link_events *events; /* null once it has ended */
    void *owner;
};

static boot_link links[GUESTS];
static timer *pending;
static input in;
static bool is_size_damaged;

tutti_status link_create(int fd, int patience_ms, const link_events *events, void *owner, boot_link **out)
{
    (void)patience_ms;
    links[fd] = (boot_link){events, owner};
    *out = &links[fd];
    return TUTTI_OK;
}

void link_finish(boot_link *l)
{
    l->events = NULL;
}

void link_send(boot_link *l, uint32_t kind, const void *data, size_t bytes)
{
    static arena *a;
    REQUIRE(l->events && (a || arena_create(&a) == TUTTI_OK));
    if (kind != STEP_STORE || is_size_damaged)
        return;
    REQUIRE(table_store(a, SIZE, data, bytes) == TUTTI_OK);
    char copy[2048];
    memcpy(copy, data, bytes);
    damage(&in, copy, bytes);
    table_store(a, SIZE, copy, bytes - take_byte(&in) % 2);
}

void timer_set(timer *t, int64_t due_ns, handler *fire, void *owner)
{
    *t = (timer){.due_ns = due_ns, .fire = fire, .owner = owner};
    pending = t;
}

void timer_clear(timer *t)
{
    (void)t;
    pending = NULL;
}

void descriptor_close(int fd)
{
    (void)fd;
    abort();
}

static void send_frame(const boot_link *l, uint8_t choice)
{
    union {
        claim claim;
        card card;
        failure failure;
    } body;
    memset(&body, 0, sizeof body);
    static const uint32_t sizes[] = {sizeof(claim), sizeof(card), sizeof(address_list), 8, sizeof(failure), 3};
    frame f = {choice % COUNT_OF(sizes), sizes[choice % COUNT_OF(sizes)], &body};
    if (f.kind == JOIN_CLAIM)
        body.claim = (claim){.size = SIZE, .rank = take_byte(&in) % SIZE};
    else
        body.card.arena = take_byte(&in) % 4;
    damage(&in, &body, f.bytes);
    is_size_damaged |= f.kind == JOIN_CLAIM && body.claim.size != SIZE;
    f.bytes -= choice > 250;
    l->events->frame(l->owner, &f);
}

static void on_idle(agenda *a)
{
    (void)a;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    in = (input){data, bytes};
    is_size_damaged = false;
    agenda a = {.ended_rank = -1, .idle = on_idle};
    for (int i = 0; i < GUESTS; i++)
        agenda_receive(&a, 0, i);
    while (in.bytes && !pending) {
        const boot_link *l = &links[take_byte(&in) % GUESTS];
        uint8_t choice = take_byte(&in);
        if (l->events && choice == 255)
            l->events->closed(l->owner, 0);
        else if (l->events)
            send_frame(l, choice);
    }
    fail(TUTTI_ABORTED, "the input has ended");
    agenda_fail(&a);
    if (pending)
        pending->fire(pending->owner);
    REQUIRE(LIST_EMPTY(&a.meetings) && !links[0].events && !links[1].events && !links[2].events);
    return 0;
}
