#include "inner.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { RECORDS = 64 };

/* Records on different streams may pass in any order. */
typedef struct {
    _Atomic uint32_t recorded;
    _Atomic uint32_t passed[RECORDS];
} history;

struct CUevent_st {
    CUcontext context;
    history *history;
    shared_file file; /* pid 0 unless it is for other processes too */
    atomic_int references;
    history own;
};

typedef struct {
    CUevent event;
    uint32_t number;
} record;

static CUevent create(shared_file file, history *shared)
{
    struct CUevent_st fresh = {.context = current_context(), .file = file, .references = 1};
    CUevent event = duplicate(&fresh, sizeof fresh);
    event->history = shared ? shared : &event->own;
    counts[COUNTED_EVENTS]++;
    return event;
}

static void release(CUevent event)
{
    if (--event->references)
        return;
    if (event->file.pid)
        munmap(event->history, sizeof(history));
    if (event->file.pid == getpid())
        close(event->file.fd);
    free(event);
}

/* Each of the last few records has a word of its own. Between processes they share one, which is the worst that a
 * driver might do. */
static _Atomic uint32_t *word_of(CUevent event, uint32_t number)
{
    return &event->history->passed[event->file.pid ? 0 : number % RECORDS];
}

static record *hold(CUevent event, uint32_t number)
{
    event->references++;
    return duplicate(&(record){event, number}, sizeof(record));
}

static void pass(void *argument)
{
    const record *r = argument;
    _Atomic uint32_t *word = word_of(r->event, r->number);
    for (uint32_t seen = *word; seen < r->number && !atomic_compare_exchange_weak(word, &seen, r->number);)
        continue;
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL);
    release(r->event);
}

static void await(void *argument)
{
    const record *r = argument;
    _Atomic uint32_t *word = word_of(r->event, r->number);
    for (uint32_t seen; (seen = *word) < r->number;)
        syscall(SYS_futex, word, FUTEX_WAIT, seen, NULL);
    release(r->event);
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags)
{
    NEED_CONTEXT();
    bool shared = Flags & CU_EVENT_INTERPROCESS;
    NEED(!shared || Flags & CU_EVENT_DISABLE_TIMING, CUDA_ERROR_INVALID_VALUE);
    shared_file file = shared ? file_create(sizeof(history)) : (shared_file){0};
    *phEvent = create(file, shared ? file_map(file, sizeof(history), NULL) : NULL);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent)
{
    NEED_DRIVER();
    counts[COUNTED_EVENTS]--;
    release(hEvent);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
    NEED_CONTEXT();
    NEED(hEvent->context == context_of_stream(hStream), CUDA_ERROR_INVALID_HANDLE);
    return enqueue(hStream, pass, hold(hEvent, ++hEvent->history->recorded));
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags)
{
    NEED_CONTEXT();
    NEED(Flags == 0, CUDA_ERROR_INVALID_VALUE);
    return enqueue(hStream, await, hold(hEvent, hEvent->history->recorded));
}

CUresult cuEventQuery(CUevent hEvent)
{
    NEED_DRIVER();
    disturb_captures();
    uint32_t number = hEvent->history->recorded;
    return *word_of(hEvent, number) >= number ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuIpcGetEventHandle(CUipcEventHandle *pHandle, CUevent event)
{
    NEED_CONTEXT();
    NEED(event->file.pid == getpid(), CUDA_ERROR_INVALID_HANDLE);
    *pHandle = (CUipcEventHandle){0};
    memcpy(pHandle, &event->file, sizeof event->file);
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenEventHandle(CUevent *phEvent, CUipcEventHandle handle)
{
    NEED_CONTEXT();
    shared_file file;
    memcpy(&file, &handle, sizeof file);
    NEED(file.pid != getpid(), CUDA_ERROR_INVALID_CONTEXT);
    history *shared = file_map(file, sizeof(history), NULL);
    NEED(shared, CUDA_ERROR_INVALID_HANDLE);
    *phEvent = create(file, shared);
    return CUDA_SUCCESS;
}
