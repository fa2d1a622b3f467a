#include "requests.h"

#include "errors.h"

#include <pthread.h>
#include <stdlib.h>

static struct {
    handle_table table;
    pthread_spinlock_t lock;
    request *unused;
    request *_Atomic made;
    MPI_Status empty_status;
} requests;

static request *create(void)
{
    request *r = calloc(1, sizeof *r);
    if (!r || tutti_request_create(NULL, NULL, &r->reused) != TUTTI_OK ||
        native.Recv_init(NULL, 0, MPI_BYTE, 0, 0, native.silent, &r->stand_in) != MPI_SUCCESS) {
        tutti_request_destroy(r ? r->reused : NULL);
        free(r);
        return NULL;
    }
    handle_add(&requests.table, (uintptr_t)r->stand_in, &r->link);
    pthread_spin_lock(&requests.lock);
    r->next_made = requests.made;
    requests.made = r;
    pthread_spin_unlock(&requests.lock);
    return r;
}

static request *take(team *owner)
{
    pthread_spin_lock(&requests.lock);
    request *r = requests.unused;
    if (r)
        requests.unused = r->next_unused;
    pthread_spin_unlock(&requests.lock);
    if (!r && !(r = create()))
        return NULL;
    team_hold(r->team = owner);
    return r;
}

static void put_back(request *r)
{
    if (r->own_comm) {
        tutti_request_destroy(r->recorded);
        tutti_comm_destroy(r->own_comm);
        r->recorded = NULL;
        r->own_comm = NULL;
    }
    r->state = REQUEST_INACTIVE;
    luggage_drop(&r->luggage);
    team_release(r->team);
    r->team = NULL;
    pthread_spin_lock(&requests.lock);
    r->next_unused = requests.unused;
    requests.unused = r;
    pthread_spin_unlock(&requests.lock);
}

static tutti_status record(request *r, const translation *t)
{
    tutti_request_options options = TUTTI_REQUEST_OPTIONS_INIT;
    options.mode = TUTTI_PERSISTENT;
    tutti_status status = tutti_comm_dup(r->team->comm, &r->own_comm);
    if (status == TUTTI_OK)
        status = tutti_request_create(r->own_comm, &options, &r->recorded);
    return status == TUTTI_OK ? translation_issue(t, r->own_comm, r->recorded) : status;
}

/* Runs `t`, or without it what was recorded. */
static int launch(request *r, const translation *t)
{
    bool empty = t && t->empty;
    r->code = parcel_pack(r->luggage.outgoing, t ? r->team->comm : r->own_comm);
    if (r->code == MPI_SUCCESS && !empty)
        r->code = error_of(t ? translation_issue(t, r->team->comm, r->reused) : tutti_request_start(r->recorded));
    if (r->code == MPI_SUCCESS)
        r->state = empty ? REQUEST_FINISHED : REQUEST_RUNNING;
    return r->code;
}

APART __attribute__((flatten)) int request_make(translation *t, team *owner, call_mode mode, MPI_Request *handle)
{
    request *r = take(owner);
    if (!r)
        return error_abort(owner->comm, "out of memory for a request");
    r->luggage = t->luggage;
    t->luggage = (luggage){0};
    parcel_keep(r->luggage.outgoing);
    parcel_keep(r->luggage.incoming);
    int code = mode == PERSISTENT ? error_of(record(r, t)) : launch(r, t);
    *handle = code == MPI_SUCCESS ? r->stand_in : native.request_null;
    if (code != MPI_SUCCESS)
        put_back(r);
    return code;
}

static request *find(MPI_Request handle)
{
    return requests.made ? handle_find(&requests.table, (uintptr_t)handle) : NULL;
}

request *request_find_active(MPI_Request handle)
{
    request *r = find(handle);
    return r && r->state != REQUEST_INACTIVE ? r : NULL;
}

bool requests_include_active(int count, const MPI_Request *handles)
{
    for (int i = 0; handles && requests.made && i < count; i++)
        if (request_find_active(handles[i]))
            return true;
    return false;
}

bool request_advance(request *r, bool waits)
{
    if (r->state == REQUEST_FINISHED)
        return true;
    tutti_status status = tutti_request_wait_for(r->recorded ? r->recorded : r->reused, waits ? TUTTI_FOREVER : 0);
    if (status == TUTTI_PENDING)
        return false;
    r->code = status == TUTTI_OK ? parcel_unpack(r->luggage.incoming) : error_of(status);
    r->state = REQUEST_FINISHED;
    return true;
}

int request_complete(request *r, MPI_Request *handle, MPI_Status *status)
{
    int code = r->code;
    MPI_Comm comm = r->team->served;
    if (status != MPI_STATUS_IGNORE) {
        *status = requests.empty_status;
        status->MPI_ERROR = code;
    }
    if (handle && r->recorded) {
        r->state = REQUEST_INACTIVE;
    } else if (handle) {
        *handle = native.request_null;
        put_back(r);
    }
    return code == MPI_SUCCESS ? code : error_raise(comm, code);
}

void requests_open(void)
{
    MPI_Request none = native.request_null;
    pthread_spin_init(&requests.lock, PTHREAD_PROCESS_PRIVATE);
    native.Wait(&none, &requests.empty_status);
}

void requests_close(void)
{
    for (request *r = requests.made; r; r = r->next_made) {
        tutti_request_destroy(r->reused);
        if (r->team)
            put_back(r);
        native.Request_free(&r->stand_in);
    }
    requests.made = NULL;
}

static int start(MPI_Request *handle)
{
    native_bind();
    request *r = handle ? find(*handle) : NULL;
    if (!r)
        return native.Start(handle);
    if (r->recorded && r->state == REQUEST_INACTIVE)
        return launch(r, NULL) == MPI_SUCCESS ? MPI_SUCCESS : error_raise(r->team->served, r->code);
    return error_raise(r->team ? r->team->served : native.comm_null,
                       error_code(MPI_ERR_REQUEST, "only an inactive persistent request can be started"));
}
EXPORT_BOTH(Start, start);

static int start_all(int count, MPI_Request handles[])
{
    native_bind();
    bool mixed = false;
    for (int i = 0; handles && !mixed && i < count; i++)
        mixed = find(handles[i]);
    int code = mixed ? MPI_SUCCESS : native.Startall(count, handles);
    for (int i = 0; mixed && code == MPI_SUCCESS && i < count; i++)
        code = start(&handles[i]);
    return code;
}
EXPORT_BOTH(Startall, start_all);

/* MPI forbids freeing an active collective. It is waited for, so that nothing touches its buffers later. */
static int free_request(MPI_Request *handle)
{
    native_bind();
    request *r = handle ? find(*handle) : NULL;
    if (!r)
        return native.Request_free(handle);
    if (!r->team)
        return error_raise(native.comm_null, error_code(MPI_ERR_REQUEST, "the request has been freed already"));
    if (r->state != REQUEST_INACTIVE)
        request_advance(r, true);
    put_back(r);
    *handle = native.request_null;
    return MPI_SUCCESS;
}
EXPORT_BOTH(Request_free, free_request);
