#include "inner.h"

#include <sys/queue.h>
#include <unistd.h>

/* One piece of work in so many starts late. */
enum { DAWDLE_PERIOD = 12, LONGEST_DAWDLE_US = 400 };

typedef struct chore {
    void (*work)(void *argument);
    void *argument;
    STAILQ_ENTRY(chore) link;
} chore;

/* Never freed, so that a later use shows. */
struct CUstream_st {
    CUcontext context;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    STAILQ_HEAD(, chore) chores;
    uint64_t queued;
    uint64_t finished;
    atomic_bool destroyed;
    atomic_bool capturing;
    CUstream next;
};

static pthread_mutex_t streams_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(CUstream) streams;
static CUstream defaults[MOST_DEVICES];

static atomic_int capture_count;
static atomic_bool captures_are_ruined;
static _Thread_local CUstreamCaptureMode capture_mode;

static void *run(void *argument)
{
    CUstream s = argument;
    unsigned random = (unsigned)getpid() ^ (unsigned)(uintptr_t)s;
    pthread_mutex_lock(&s->lock);
    while (!s->destroyed || s->finished < s->queued) {
        chore *c = STAILQ_FIRST(&s->chores);
        if (!c) {
            pthread_cond_wait(&s->changed, &s->lock);
            continue;
        }
        STAILQ_REMOVE_HEAD(&s->chores, link);
        pthread_mutex_unlock(&s->lock);
        if (rand_r(&random) % DAWDLE_PERIOD == 0)
            usleep(rand_r(&random) % LONGEST_DAWDLE_US);
        c->work(c->argument);
        free(c->argument);
        free(c);
        pthread_mutex_lock(&s->lock);
        s->finished++;
        pthread_cond_broadcast(&s->changed);
    }
    pthread_mutex_unlock(&s->lock);
    return NULL;
}

/* Under the streams' lock. */
static CUstream create(void)
{
    struct CUstream_st fresh = {current_context(), PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                                .next = streams};
    CUstream s = duplicate(&fresh, sizeof fresh);
    STAILQ_INIT(&s->chores);
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, s) != 0)
        undefined("out of threads");
    pthread_detach(thread);
    streams = s;
    return s;
}

static CUstream resolve(CUstream stream)
{
    if (stream && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD) {
        if (stream->destroyed)
            undefined("a stream is used after it was destroyed");
        return stream;
    }
    pthread_mutex_lock(&streams_lock);
    CUstream *own = &defaults[current_context()->ordinal];
    stream = *own = *own ? *own : create();
    pthread_mutex_unlock(&streams_lock);
    return stream;
}

CUcontext context_of_stream(CUstream stream)
{
    return resolve(stream)->context;
}

CUresult enqueue(CUstream stream, void (*work)(void *argument), void *argument)
{
    CUstream s = resolve(stream);
    if (s->capturing)
        undefined("work is captured that no graph could replay");
    chore *c = duplicate(&(chore){.work = work, .argument = argument}, sizeof *c);
    pthread_mutex_lock(&s->lock);
    STAILQ_INSERT_TAIL(&s->chores, c, link);
    s->queued++;
    pthread_cond_broadcast(&s->changed);
    pthread_mutex_unlock(&s->lock);
    return CUDA_SUCCESS;
}

static void drain(CUstream s)
{
    pthread_mutex_lock(&s->lock);
    for (uint64_t queued = s->queued; s->finished < queued;)
        pthread_cond_wait(&s->changed, &s->lock);
    pthread_mutex_unlock(&s->lock);
}

void drain_context(CUcontext context)
{
    for (CUstream s = streams; s; s = s->next)
        if (s->context == context)
            drain(s);
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags)
{
    NEED_CONTEXT();
    NEED(Flags <= CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE);
    pthread_mutex_lock(&streams_lock);
    *phStream = create();
    pthread_mutex_unlock(&streams_lock);
    counts[COUNTED_STREAMS]++;
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream)
{
    NEED_DRIVER();
    CUstream s = resolve(hStream);
    pthread_mutex_lock(&s->lock);
    s->destroyed = true;
    pthread_cond_broadcast(&s->changed);
    pthread_mutex_unlock(&s->lock);
    counts[COUNTED_STREAMS]--;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx)
{
    NEED_DRIVER();
    NEED((uintptr_t)hStream > (uintptr_t)CU_STREAM_PER_THREAD || current_context(), CUDA_ERROR_INVALID_CONTEXT);
    *pctx = context_of_stream(hStream);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    NEED_CONTEXT();
    disturb_captures();
    drain(resolve(hStream));
    return CUDA_SUCCESS;
}

typedef struct {
    CUhostFn function;
    void *argument;
} host_call;

static void call_host(void *argument)
{
    const host_call *c = argument;
    c->function(c->argument);
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData)
{
    NEED_CONTEXT();
    return enqueue(hStream, call_host, duplicate(&(host_call){fn, userData}, sizeof(host_call)));
}

/* ---- Capture, always in the global mode, and of no work ---- */

void disturb_captures(void)
{
    if (capture_count && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED)
        captures_are_ruined = true;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    CUstreamCaptureMode before = capture_mode;
    capture_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode)
{
    NEED_CONTEXT();
    NEED(hStream && mode == CU_STREAM_CAPTURE_MODE_GLOBAL, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    resolve(hStream)->capturing = true;
    capture_count++;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    NEED_CONTEXT();
    NEED(atomic_exchange(&resolve(hStream)->capturing, false), CUDA_ERROR_ILLEGAL_STATE);
    capture_count--;
    *phGraph = NULL;
    return atomic_exchange(&captures_are_ruined, false) ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
    NEED_CONTEXT();
    *captureStatus = resolve(hStream)->capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}
