/* When the driver is loaded and started. This program does not link it. */
#include "support/oracle.h"
#include "support/suite.h"

#include <dlfcn.h>

static void *driver(int flags)
{
    return dlopen("libcuda.so.1", RTLD_NOW | flags);
}

static bool is_started(void)
{
    int (*count_devices)(int *);
    *(void **)&count_devices = dlsym(driver(RTLD_NOLOAD), "cuDeviceGetCount");
    return count_devices(&(int){0}) == 0;
}

static void make_host_calls(member *me)
{
    int values[] = {3, 4};
    oracle_probe(me->comm, me->rank, me->size);
    CHECK_EQUAL(tutti_memory_of(values), TUTTI_MEMORY_HOST);
    CHECK_OK(tutti_fold_on(values, 2, 0, values, 2, 1, 1, TUTTI_I32, TUTTI_SUM, TUTTI_MEMORY_DETECT, values));
    void *memory;
    CHECK_OK(tutti_memory_alloc(TUTTI_MEMORY_HOST, sizeof values, &memory));
    CHECK_OK(tutti_memory_copy(values, memory, sizeof values, NULL));
    CHECK_EQUAL(((int *)memory)[1], 7);
    CHECK_OK(tutti_memory_free(memory));
}

static void detecting_leaves_the_driver_alone(member *me)
{
    make_host_calls(me);
    CHECK(!driver(RTLD_NOLOAD));
    CHECK(driver(0));
    make_host_calls(me);
    CHECK(!is_started());

    int *value;
    CHECK_OK(tutti_memory_alloc(TUTTI_MEMORY_DETECT, sizeof *value, (void **)&value));
    CHECK(is_started());
    CHECK_EQUAL(tutti_memory_of(value), TUTTI_MEMORY_CUDA);
    int sum = me->rank + 1;
    CHECK_OK(tutti_memory_copy(&sum, value, sizeof sum, NULL));
    CHECK_OK(tutti_allreduce(me->comm, value, value, 1, TUTTI_I32, TUTTI_SUM, NULL));
    CHECK_OK(tutti_memory_copy(value, &sum, sizeof sum, NULL));
    CHECK_EQUAL(sum, 3);
    CHECK_OK(tutti_memory_free(value));
    CHECK_STATUS(tutti_memory_alloc(TUTTI_MEMORY_CUDA, (size_t)1 << 50, (void **)&value), TUTTI_NO_MEMORY);
    CHECK(!value);
}

static void there_is_no_device(member *me)
{
    void *memory;
    tutti_comm *comm;
    tutti_request *request = request_of(NULL, TUTTI_BLOCKING);
    tutti_options options = TUTTI_OPTIONS_INIT;
    options.memory = TUTTI_MEMORY_CUDA;
    CHECK_STATUS(tutti_comm_local(1, &options, &comm), TUTTI_UNSUPPORTED, "needs a device", "CUDA_ERROR_NO_DEVICE");
    CHECK_STATUS(tutti_request_set_stream(request, TUTTI_MEMORY_CUDA, NULL), TUTTI_UNSUPPORTED, "needs a device");
    CHECK_STATUS(tutti_memory_alloc(TUTTI_MEMORY_CUDA, 8, &memory), TUTTI_UNSUPPORTED, "needs a device");
    CHECK_REFUSED(tutti_request_set_stream(request, (tutti_memory)9, NULL), "9 is not a kind of memory");
    CHECK_OK(tutti_request_destroy(request));
    CHECK_OK(tutti_memory_alloc(TUTTI_MEMORY_DETECT, 8, &memory));
    *(int64_t *)memory = 1;
    CHECK_OK(tutti_memory_free(memory));
    make_host_calls(me);
}

static const world worlds[] = {
    WORLD(detecting_leaves_the_driver_alone, 2, PROCESSES, .memory = TUTTI_MEMORY_DETECT),
    WORLD(there_is_no_device, 1, THREADS, .memory = TUTTI_MEMORY_DETECT, .environment = "STAND_IN_DEVICES=0"),
};

SUITE_MAIN(worlds)
