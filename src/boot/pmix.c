/* The PMIx standard fixes the binary interface below, so any version of the library will do and none is needed to
 * build. */
#include "boot/pmix.h"

#include "boot/job.h"
#include "boot/launcher.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { PMIX_BOOL = 1, PMIX_INT = 6, PMIX_UINT32 = 14, PMIX_BYTE_OBJECT = 27, PMIX_GLOBAL = 3 };
#define PMIX_RANK_WILDCARD (UINT32_MAX - 1)
#define ID_KEY "tutti.id"

typedef struct {
    char nspace[256];
    uint32_t rank;
} pmix_proc;

typedef struct {
    uint16_t type;
    union {
        bool flag;
        int integer;
        uint32_t uint32;
        struct {
            void *bytes;
            size_t size;
        } object;
        uint64_t room[3];
    } data;
} pmix_value;

typedef struct {
    char key[512];
    uint32_t flags;
    pmix_value value;
} pmix_info;

static struct {
    int (*init)(pmix_proc *self, pmix_info *info, size_t count);
    int (*finalize)(const pmix_info *info, size_t count);
    int (*put)(uint8_t scope, const char *key, pmix_value *value);
    int (*commit)(void);
    int (*fence)(const pmix_proc *procs, size_t proc_count, const pmix_info *info, size_t count);
    int (*get)(const pmix_proc *proc, const char *key, const pmix_info *info, size_t count, pmix_value **value);
    const char *(*error_string)(int code);
} pmix;

static tutti_status load(void)
{
    const struct {
        const char *name;
        void *slot;
    } functions[] = {
        {"PMIx_Init", &pmix.init},
        {"PMIx_Finalize", &pmix.finalize},
        {"PMIx_Put", &pmix.put},
        {"PMIx_Commit", &pmix.commit},
        {"PMIx_Fence", &pmix.fence},
        {"PMIx_Get", &pmix.get},
        {"PMIx_Error_string", &pmix.error_string},
    };
    /* Global, because the library's plugins look for its symbols. */
    void *library = dlopen("libpmix.so.2", RTLD_NOW | RTLD_GLOBAL);
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        void *function = library ? dlsym(library, functions[i].name) : NULL;
        if (!function)
            return fail(TUTTI_UNSUPPORTED,
                        "the launcher offers PMIx, but %s; install libpmix2 or put its folder in LD_LIBRARY_PATH",
                        dlerror());
        memcpy(functions[i].slot, &function, sizeof function);
    }
    return TUTTI_OK;
}

static tutti_status check(int code, const char *action)
{
    return code ? fail(TUTTI_SYSTEM_ERROR, "the launcher's PMIx server could not %s: %s", action,
                       pmix.error_string(code))
                : TUTTI_OK;
}

static tutti_status get_count(pmix_proc whole_job, const char *key, int *count)
{
    pmix_value *value;
    TRY(check(pmix.get(&whole_job, key, NULL, 0, &value), "count the ranks"));
    *count = value->type == PMIX_UINT32 && value->data.uint32 <= TUTTI_MAX_RANKS ? (int)value->data.uint32 : 0;
    free(value);
    return *count ? TUTTI_OK : fail(TUTTI_UNSUPPORTED, "a job has at most %d ranks", TUTTI_MAX_RANKS);
}

static tutti_status publish(pmix_proc whole_job, int size, const settings *s, tutti_id *id)
{
    int local_size;
    TRY(get_count(whole_job, "pmix.local.size", &local_size));
    settings creator = *s;
    if (local_size == size)
        creator.transport = TRANSPORT_SHM;
    TRY(job_id_create(&creator, id));
    pmix_value value = {.type = PMIX_BYTE_OBJECT, .data.object = {id, sizeof *id}};
    TRY(check(pmix.put(PMIX_GLOBAL, ID_KEY, &value), "store the id"));
    return check(pmix.commit(), "store the id");
}

static tutti_status look_up(pmix_proc first, const pmix_info *timeout, tutti_id *id)
{
    pmix_value *value;
    TRY(check(pmix.get(&first, ID_KEY, timeout, 1, &value), "get the id from rank 0"));
    bool is_object = value->type == PMIX_BYTE_OBJECT;
    if (is_object) {
        memcpy(id, value->data.object.bytes, size_min(value->data.object.size, sizeof *id));
        free(value->data.object.bytes);
    }
    free(value);
    return TUTTI_OK;
}

static tutti_status exchange(pmix_proc self, const settings *s, tutti_id *id, int *size)
{
    pmix_proc whole_job = self;
    whole_job.rank = PMIX_RANK_WILDCARD;
    TRY(get_count(whole_job, "pmix.job.size", size));
    if (*size == 1)
        return TUTTI_OK;
    if (self.rank == 0)
        TRY(publish(whole_job, *size, s, id));

    int64_t timeout_ms = launcher_limit_ms(s);
    int timeout_s = timeout_ms < 0 ? 0 : (int)size_min((size_t)timeout_ms / 1000 + 1, INT32_MAX);
    pmix_info info[] = {
        {.key = "pmix.timeout", .value = {.type = PMIX_INT, .data.integer = timeout_s}},
        {.key = "pmix.collect", .value = {.type = PMIX_BOOL, .data.flag = true}},
    };
    TRY(check(pmix.fence(&whole_job, 1, info, COUNT_OF(info)), "gather all ranks"));
    whole_job.rank = 0;
    return self.rank == 0 ? TUTTI_OK : look_up(whole_job, info, id);
}

tutti_status pmix_share_id(const settings *s, tutti_id *id, int *rank, int *size)
{
    pmix_proc self;
    TRY(load());
    TRY(check(pmix.init(&self, NULL, 0), "be reached"));
    *rank = (int)self.rank;
    tutti_status status = exchange(self, s, id, size);
    pmix.finalize(NULL, 0);
    return status;
}
