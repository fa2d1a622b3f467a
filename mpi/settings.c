#include "settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n'\""
#define SEPARATORS BLANKS ",;:"

mpi_settings settings = {.refusal = NOT_STARTED};

const char *settings_form_name(call_kind kind, call_mode mode)
{
#define NAMES(KIND, Name, name, shape) [KIND] = {#Name, "I" #name, #Name "_init"},
    static const char *const names[KIND_COUNT][MODE_COUNT] = {EACH_COLLECTIVE(NAMES)};
    return names[kind][mode];
}

static const char *value_of(const char *name)
{
    const char *value = getenv(name);
    return value ? value + strspn(value, BLANKS) : "";
}

/* The library knows these variables too, and refuses a value that is neither on nor off. */
static bool is_on(const char *name)
{
    static const char *const words[] = {"1", "on", "yes", "y", "true"};
    char word[8] = "";
    sscanf(value_of(name), "%7[^" BLANKS "]", word);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(word, words[i]) == 0)
            return true;
    return false;
}

/* A blocking call's name stands for all three forms. */
static uint64_t forms_named(char *word)
{
    for (char *dash; (dash = strchr(word, '-'));)
        *dash = '_';
    const char *name = strncasecmp(word, "MPI_", 4) == 0 ? word + 4 : word;
    if (strcasecmp(name, "broadcast") == 0)
        name = "bcast";
    uint64_t forms = 0;
    for (call_kind kind = 0; kind < KIND_COUNT; kind++)
        for (call_mode mode = 0; mode < MODE_COUNT; mode++)
            if (strcasecmp(name, "all") == 0 || strcasecmp(name, settings_form_name(kind, BLOCKING)) == 0 ||
                strcasecmp(name, settings_form_name(kind, mode)) == 0)
                forms |= settings_form_bit(kind, mode);
    if (!forms && settings.speaks)
        fprintf(stderr, "tutti: TUTTI_MPI_OFF: \"%s\" has no effect: expected names such as allreduce, ibcast or all\n",
                word);
    return forms;
}

static uint64_t forms_turned_off(void)
{
    char list[1024];
    snprintf(list, sizeof list, "%s", value_of("TUTTI_MPI_OFF"));
    uint64_t forms = 0;
    for (char *rest, *word = strtok_r(list, SEPARATORS, &rest); word; word = strtok_r(NULL, SEPARATORS, &rest))
        forms |= forms_named(word);
    return forms;
}

/* Where MPI takes device buffers any rank may pass one, and the others could not know. */
static bool takes_device_memory(void)
{
    static const char *const queries[] = {"MPIX_Query_cuda_support", "MPIX_Query_rocm_support",
                                          "MPIX_Query_hip_support", "MPIX_Query_ze_support"};
    /* Cray MPICH, Intel MPI and MVAPICH are told by a variable, and may have no query. */
    static const char *const switches[] = {"MPICH_GPU_SUPPORT_ENABLED", "I_MPI_OFFLOAD", "MV2_USE_CUDA",
                                           "MV2_USE_ROCM"};
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (strtol(value_of(switches[i]), NULL, 10) > 0)
            return true;
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        int (*query)(void) = native_symbol(queries[i]);
        if (query && query())
            return true;
    }
    return false;
}

void settings_agree(void)
{
    int rank;
    native.Comm_rank(MPI_COMM_WORLD, &rank);
    settings.speaks = rank == 0;
    settings.report = settings.speaks && is_on("TUTTI_MPI_REPORT");
    settings.has_timeout = *value_of("TUTTI_TIMEOUT");
    /* Whatever one rank leaves to MPI, all do. */
    uint64_t leaves[] = {forms_turned_off(), !is_on("TUTTI_MPI_NETWORK"),
                         !is_on("TUTTI_MPI_HOST_BUFFERS") && takes_device_memory()};
    native.Allreduce(MPI_IN_PLACE, leaves, COUNT_OF(leaves), MPI_UINT64_T, MPI_BOR, MPI_COMM_WORLD);
    settings.off = leaves[0];
    settings.network = !leaves[1];
    settings.refusal = leaves[2] ? DEVICE_MEMORY : HANDLED;
}
