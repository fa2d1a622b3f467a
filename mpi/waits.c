/* Wait and Test in all their forms. MPI gets each array whole and sees only its own requests in it; Tutti's are then
 * added to its answer. MPI_Request_get_status and its forms are tests that leave the requests as they are. */
#include "errors.h"
#include "requests.h"

#include <sched.h>

typedef __typeof__(PMPI_Testall) test_all_function;
typedef __typeof__(PMPI_Testany) test_any_function;
typedef __typeof__(PMPI_Testsome) test_some_function;

/* Between two looks at the requests. The rank that they wait for may need this core. */
static void pause_after(unsigned looks)
{
    if (looks >= 16)
        sched_yield();
}

/* Whether advancing one of them advances the other too. */
static bool share_queue(const request *a, const request *b)
{
    return a->team == b->team && !a->recorded && !b->recorded;
}

/* Advances the few requests after `handles[0]`, which is `r`, and returns whether any still runs in another queue.
 * Those beyond are left to the background, so that thousands of requests cost no more each than a few. */
static bool advance_next(const request *r, int count, const MPI_Request *handles)
{
    enum { WINDOW = 32 };
    bool running = false;
    for (int i = 1; i < count && i < WINDOW; i++) {
        request *next = request_find_active(handles[i]);
        running |= next && !share_queue(r, next) && !request_advance(next, false);
    }
    return running;
}

/* Completes `r` as entry `index` of an answer that has `filled` statuses, and returns the answer's code. */
static int complete_among(request *r, MPI_Request *handle, MPI_Status *statuses, int index, int filled, int code)
{
    bool ignored = statuses == MPI_STATUSES_IGNORE;
    if (r->code != MPI_SUCCESS && code == MPI_SUCCESS) {
        code = MPI_ERR_IN_STATUS;
        for (int i = 0; !ignored && i < filled; i++)
            statuses[i].MPI_ERROR = MPI_SUCCESS;
    }
    request_complete(r, handle, ignored ? MPI_STATUS_IGNORE : &statuses[index]);
    return code;
}

static int complete_all(int count, MPI_Request *handles, bool keeps, MPI_Status *statuses, int code)
{
    for (int i = 0; i < count; i++) {
        request *r = request_find_active(handles[i]);
        if (r)
            code = complete_among(r, keeps ? NULL : &handles[i], statuses, i, count, code);
    }
    return code;
}

/* ---- Tests, on top of MPI's `own` ---- */

static int look_at_one(request *r, MPI_Request *handle, int *done, MPI_Status *status)
{
    if ((*done = request_advance(r, false)))
        return request_complete(r, handle, status);
    native_progress();
    return MPI_SUCCESS;
}

static int look_at_all(test_all_function *own, int count, MPI_Request *handles, int *done, MPI_Status *statuses)
{
    if (!done || !requests_include_active(count, handles))
        return own(count, handles, done, statuses);
    for (int i = 0; i < count; i++) {
        request *r = request_find_active(handles[i]);
        if (r && !request_advance(r, false)) {
            advance_next(r, count - i, handles + i);
            native_progress();
            *done = false;
            return MPI_SUCCESS;
        }
    }
    int code = own(count, handles, done, statuses);
    return *done ? complete_all(count, handles, own != native.Testall, statuses, code) : code;
}

static int look_at_any(test_any_function *own, int count, MPI_Request *handles, int *index, int *done,
                       MPI_Status *status)
{
    if (!index || !done || !requests_include_active(count, handles))
        return own(count, handles, index, done, status);
    for (int i = 0; i < count; i++) {
        request *r = request_find_active(handles[i]);
        if (r && request_advance(r, false)) {
            *index = i;
            *done = true;
            return request_complete(r, own == native.Testany ? &handles[i] : NULL, status);
        }
    }
    int code = own(count, handles, index, done, status);
    *done = *done && *index != MPI_UNDEFINED;
    return code;
}

static int look_at_some(test_some_function *own, int count, MPI_Request *handles, int *done_count, int *indices,
                        MPI_Status *statuses)
{
    int code = own(count, handles, done_count, indices, statuses);
    if ((code != MPI_SUCCESS && code != MPI_ERR_IN_STATUS) || !requests_include_active(count, handles))
        return code;
    int found = *done_count == MPI_UNDEFINED ? 0 : *done_count;
    for (int i = 0; i < count; i++) {
        request *r = request_find_active(handles[i]);
        if (r && request_advance(r, false)) {
            code = complete_among(r, own == native.Testsome ? &handles[i] : NULL, statuses, found, found, code);
            indices[found++] = i;
        }
    }
    *done_count = found;
    return code;
}

/* ---- The entry points ---- */

__attribute__((flatten)) static int test_one(MPI_Request *handle, int *done, MPI_Status *status)
{
    native_bind();
    request *r = handle && done ? request_find_active(*handle) : NULL;
    return r ? look_at_one(r, handle, done, status) : native.Test(handle, done, status);
}
EXPORT_BOTH(Test, test_one);

static int test_all(int count, MPI_Request *handles, int *done, MPI_Status *statuses)
{
    native_bind();
    return look_at_all(native.Testall, count, handles, done, statuses);
}
EXPORT_BOTH(Testall, test_all);

static int test_any(int count, MPI_Request *handles, int *index, int *done, MPI_Status *status)
{
    native_bind();
    return look_at_any(native.Testany, count, handles, index, done, status);
}
EXPORT_BOTH(Testany, test_any);

static int test_some(int count, MPI_Request *handles, int *done_count, int *indices, MPI_Status *statuses)
{
    native_bind();
    return look_at_some(native.Testsome, count, handles, done_count, indices, statuses);
}
EXPORT_BOTH(Testsome, test_some);

__attribute__((flatten)) static int wait_one(MPI_Request *handle, MPI_Status *status)
{
    native_bind();
    request *r = handle ? request_find_active(*handle) : NULL;
    if (!r)
        return native.Wait(handle, status);
    request_advance(r, true);
    return request_complete(r, handle, status);
}
EXPORT_BOTH(Wait, wait_one);

static int wait_all(int count, MPI_Request *handles, MPI_Status *statuses)
{
    native_bind();
    if (!requests_include_active(count, handles))
        return native.Waitall(count, handles, statuses);
    for (int i = 0; i < count; i++) {
        request *r = request_find_active(handles[i]);
        for (unsigned looks = 0; r && !request_advance(r, !advance_next(r, count - i, handles + i)); looks++) {
            native_progress();
            pause_after(looks);
        }
    }
    return complete_all(count, handles, false, statuses, native.Waitall(count, handles, statuses));
}
EXPORT_BOTH(Waitall, wait_all);

static int wait_any(int count, MPI_Request *handles, int *index, MPI_Status *status)
{
    native_bind();
    for (unsigned looks = 0; requests_include_active(count, handles); pause_after(looks++)) {
        int done = false;
        int code = test_any(count, handles, index, &done, status);
        if (done || code != MPI_SUCCESS)
            return code;
    }
    return native.Waitany(count, handles, index, status);
}
EXPORT_BOTH(Waitany, wait_any);

static int wait_some(int count, MPI_Request *handles, int *done_count, int *indices, MPI_Status *statuses)
{
    native_bind();
    for (unsigned looks = 0; requests_include_active(count, handles); pause_after(looks++)) {
        int code = test_some(count, handles, done_count, indices, statuses);
        if (code != MPI_SUCCESS || *done_count)
            return code;
    }
    return native.Waitsome(count, handles, done_count, indices, statuses);
}
EXPORT_BOTH(Waitsome, wait_some);

static int status_of_one(MPI_Request handle, int *done, MPI_Status *status)
{
    native_bind();
    request *r = done ? request_find_active(handle) : NULL;
    return r ? look_at_one(r, NULL, done, status) : native.Request_get_status(handle, done, status);
}
EXPORT_BOTH(Request_get_status, status_of_one);

/* These came with MPI 4.1, which Open MPI 4 and 5 lack. */
#ifndef OPEN_MPI
#define STATUS_OF(form, ...)                                                                                           \
    static void *_Atomic cache;                                                                                        \
    test_##form##_function *own = native_optional("Request_get_status_" #form, &cache);                                \
    return own ? look_at_##form(own, count, (MPI_Request *)handles, __VA_ARGS__)                                       \
               : error_missing(native.comm_null, "Request_get_status_" #form)

static int status_of_all(int count, const MPI_Request *handles, int *done, MPI_Status *statuses)
{
    STATUS_OF(all, done, statuses);
}
EXPORT_BOTH(Request_get_status_all, status_of_all);

static int status_of_any(int count, const MPI_Request *handles, int *index, int *done, MPI_Status *status)
{
    STATUS_OF(any, index, done, status);
}
EXPORT_BOTH(Request_get_status_any, status_of_any);

static int status_of_some(int count, const MPI_Request *handles, int *done_count, int *indices, MPI_Status *statuses)
{
    STATUS_OF(some, done_count, indices, statuses);
}
EXPORT_BOTH(Request_get_status_some, status_of_some);
#endif
