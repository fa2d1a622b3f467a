/* Fails each allocation and system call of one rank in turn, from making an id to the first use of each feature.
 * Every rank must end soon, with the right values or an error, and give everything back. */
#include "chaos/faults.h"
#include "support/process.h"
#include "support/suite.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOTE_FIRED, NOTE_HAS_ID, NOTE_ID, ID_WORDS = sizeof(tutti_id) / sizeof(int64_t), COUNT = 30000 };

typedef struct {
    int victim;
    int nth;
} fault;

typedef struct {
    tutti_comm *comms[3];
    tutti_request *request;
    int *values;
} holdings;

static tutti_status share_id(const member *me, tutti_id *id)
{
    int64_t words[ID_WORDS] = {0};
    tutti_status status = TUTTI_RANK_FAILED;
    if (me->rank == 0) {
        status = tutti_id_create((tutti_id *)words);
        for (int i = 0; i < ID_WORDS; i++)
            note_write(NOTE_ID + i, words[i]);
        note_write(NOTE_HAS_ID, status == TUTTI_OK);
    }
    for (int i = 0; i < ID_WORDS; i++)
        words[i] = note_await(NOTE_ID + i);
    memcpy(id, words, sizeof *id);
    return note_await(NOTE_HAS_ID) ? TUTTI_OK : status;
}

static tutti_status use_everything(const member *me, holdings *h)
{
    if (me->venue == THREADS) {
        TRY(tutti_comm_local(1, NULL, &h->comms[0]));
    } else {
        tutti_id id;
        TRY(share_id(me, &id));
        TRY(tutti_comm_join(&id, me->rank, me->size, NULL, &h->comms[0]));
    }
    TRY(tutti_comm_split(h->comms[0], 0, 0, &h->comms[1]));
    tutti_comm *comm = h->comms[1];
    TRY(tutti_alloc(comm, COUNT * sizeof(int), (void **)&h->values));
    TRY(tutti_request_create(comm, NULL, &h->request));
    h->values[COUNT - 1] = 1;
    TRY(tutti_allreduce(comm, h->values, h->values, COUNT, TUTTI_I32, TUTTI_SUM, h->request));
    TRY(tutti_request_wait(h->request));
    CHECK_EQUAL(h->values[COUNT - 1], me->size);

    TRY(tutti_send(comm, &h->values[COUNT - 1], 1, TUTTI_I32, (me->rank + 1) % me->size, 0, h->request));
    TRY(tutti_recv(comm, h->values, 1, TUTTI_I32, (me->rank + me->size - 1) % me->size, 0, NULL, NULL));
    TRY(tutti_request_wait(h->request));
    CHECK_EQUAL(h->values[0], me->size);

    return tutti_comm_shrink(h->comms[0], NULL, 0, &h->comms[2]);
}

static void suffer(member *me)
{
    const fault *f = me->argument;
    holdings h = {0};
    doing("call %d of rank %d fails", f->nth, f->victim);
    faults_arm(me->rank == f->victim ? f->nth : 0);
    tutti_status status = use_everything(me, &h);
    if (!f->nth)
        CHECK_OK(status);
    /* To the others, a call that the victim could not start is one that it refused. */
    if (status == TUTTI_INVALID_ARGUMENT || status == TUTTI_UNSUPPORTED ||
        (status == TUTTI_MISMATCH && (!blames(f->victim))))
        FAIL("the failure is not described as it is: %s", tutti_last_error());
    if (faults_fired())
        doing("call %d of rank %d, to %s, failed: %s", f->nth, f->victim, faults_fired(), tutti_last_error());
    for (size_t i = 0; i < COUNT_OF(h.comms); i++)
        tutti_comm_destroy(h.comms[i]);
    tutti_request_destroy(h.request);
    CHECK_OK(tutti_free(h.values));
    faults_arm(0);
    if (faults_fired() || status != TUTTI_OK)
        note_write(NOTE_FIRED, 0);
    process_check_released(me->rank == 0 && me->venue != THREADS);
}

typedef struct {
    int size;
    venue where;
    int victim;
} sweep;

/* Most of a trial is waiting, so several processes share each sweep. */
enum { SHARES = 3, FEWEST_CALLS = 30 };

static bool fail_each_call(const sweep *s, int share)
{
    fault f = {s->victim, 0};
    world w = {"faults", suffer, s->size, .argument = &f, .unjoined = true};
    bool well = world_run(&w, s->where);
    /* A rank that fails before it has reached the others can only be timed out. */
    w.environment = "TUTTI_JOIN_TIMEOUT=500ms";
    for (f.nth = 1 + share; well; f.nth += SHARES) {
        well = world_run(&w, s->where);
        if (!note_is_written(NOTE_FIRED))
            break;
    }
    if (share == 0 || !well)
        printf("rank %d of %d, %s: %s call %d\n", s->victim, s->size, venue_name(s->where),
               well ? "well up to" : "wrong at", f.nth);
    return well && f.nth >= FEWEST_CALLS;
}

int main(void)
{
    static const sweep sweeps[] = {{1, THREADS, 0}, {2, PROCESSES, 0}, {2, PROCESSES, 1}, {2, TCP, 0}, {3, TCP, 2}};
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; i < SHARES * COUNT_OF(sweeps); i++) {
        pid_t child = fork();
        CHECK(child >= 0);
        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            return !fail_each_call(&sweeps[i / SHARES], (int)(i % SHARES));
        }
    }
    bool well = true;
    for (int status; wait(&status) > 0;)
        well &= status == 0;
    return !well;
}
