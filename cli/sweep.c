#include "sweep.h"

#include "command.h"

#include <inttypes.h>
#include <unistd.h>

#define EACH_OF(index, set)                                                                                            \
    for (int(index) = 0; (index) < 32; (index)++)                                                                      \
        if ((set) >> (index)&1)

typedef struct {
    const sweep *sweep;
    tutti_comm *comm;
    int size;
    buffers buffers;
    bool prints;
    size_t rows;
    uint64_t wrong;
} sweeping;

const char *sweep_mode_name(int mode)
{
    static const char *const names[MODE_COUNT] = {"blocking", "nonblocking", "persistent", "grouped"};
    return names[mode];
}

/* ---- Output ---- */

static void print_copy_rates(const sweeping *s)
{
    if (s->sweep->memory != MEMORY_CUDA)
        return;
    copy_rates rates = buffers_time_copies(&s->buffers);
    printf(s->sweep->json ? "\"copies\": {\"bytes\": %zu, \"device_gb_s\": %.6g, \"to_pinned_gb_s\": %.6g, "
                            "\"from_pinned_gb_s\": %.6g}, "
                          : "# Plain copies of %zu B, in GB/s: %.2f on the device, %.2f to pinned memory, %.2f back\n",
           s->buffers.bytes, rates.within, rates.down, rates.up);
}

static void print_opening(const sweeping *s)
{
    const char *ranks = s->sweep->threads ? "threads" : "processes";
    const char *memory = buffers_memory_name(s->sweep->memory);
    int hosts = tutti_host_count(s->comm);
    if (s->sweep->json) {
        printf("{\"version\": \"%s\", \"isa\": \"%s\", \"ranks\": %d, \"hosts\": %d, \"ranks_are\": \"%s\", "
               "\"memory\": \"%s\", ",
               tutti_version(), fold_isa_name(), s->size, hosts, ranks, memory);
        print_copy_rates(s);
        printf("\"results\": [");
        return;
    }
    printf("# Tutti %s (%s): %d rank%s as %s on %d host%s, %s memory\n", tutti_version(), fold_isa_name(), s->size,
           s->size == 1 ? "" : "s", ranks, hosts, hosts == 1 ? "" : "s", memory);
    print_copy_rates(s);
    if (s->size == 1)
        printf("# One rank has nobody to talk to: pass -n, or start this under a launcher.\n");
    printf("#\n#%49s%-35s%s\n", "", "out-of-place", "in-place");
    printf("#%11s%12s%8s%9s%5s", "size", "count", "type", "redop", "root");
    for (int i = 0; i < 2; i++)
        printf("%12s%8s%8s%7s", "time", "algbw", "busbw", "#wrong");
    printf("  algorithm\n#%11s%12s%22s", "(B)", "(elements)", "");
    printf("%12s%8s%8s%7s%12s%8s%8s\n", "(us)", "(GB/s)", "(GB/s)", "", "(us)", "(GB/s)", "(GB/s)");
}

static void print_result(const sweeping *s, const trial_plan *plan, size_t bytes, const trial_result *result)
{
    double us = result->call_ns / 1000;
    double rate = (double)bytes / result->call_ns;
    double bus_rate = rate * exercise_bus_factor(plan->exercise, s->size);
    if (s->sweep->json)
        printf("{\"time_us\": %.6g, \"algbw_gb_s\": %.6g, \"busbw_gb_s\": %.6g, \"wrong\": %" PRIu64
               ", \"algorithm\": \"%s\", \"transport\": \"%s\"}",
               us, rate, bus_rate, result->wrong, result->algorithm, result->transport);
    else
        printf("%12.2f%8.2f%8.2f%7" PRIu64, us, rate, bus_rate, result->wrong);
}

static void print_row(const sweeping *s, const trial_plan *plan, const trial_result results[2])
{
    const call_shape *shape = &call_shapes[plan->exercise->kind];
    size_t bytes = plan->count * exercise_blocks(plan->exercise, s->size) * tutti_type_bytes(plan->type);
    const char *type = bytes ? tutti_type_name(plan->type) : "none";
    const char *op = shape->folds ? tutti_op_name(plan->op) : "none";
    int root = shape->from_root || shape->to_root ? plan->root : -1;
    bool json = s->sweep->json;
    if (json)
        printf("%s\n {\"collective\": \"%s\", \"mode\": \"%s\", \"bytes\": %zu, \"count\": %zu, \"type\": \"%s\", "
               "\"op\": \"%s\", \"root\": %d, \"out_of_place\": ",
               s->rows ? "," : "", plan->exercise->name, sweep_mode_name(plan->mode), bytes, plan->count, type, op,
               root);
    else
        printf("%12zu%12zu%8s%9s%5d", bytes, plan->count, type, op, root);
    print_result(s, plan, bytes, &results[0]);
    printf("%s", json ? ", \"in_place\": " : "");
    if (exercise_works_in_place(plan->exercise))
        print_result(s, plan, bytes, &results[1]);
    else if (json)
        printf("null");
    else
        printf("%12s%8s%8s%7s", "N/A", "N/A", "N/A", "N/A");
    if (json)
        printf("}");
    else
        printf("  %s\n", results[0].algorithm);
    fflush(stdout);
}

static void print_closing(const sweeping *s)
{
    if (s->sweep->json)
        printf("\n], \"wrong\": %" PRIu64 "}\n", s->wrong);
    else
        printf("#\n# Wrong elements: %" PRIu64 " %s\n", s->wrong, s->wrong ? "FAILED" : "OK");
    fflush(stdout);
}

/* ---- The loops ---- */

static void run_row(sweeping *s, trial_plan plan)
{
    trial_result results[2] = {0};
    for (int in_place = 0; in_place <= exercise_works_in_place(plan.exercise); in_place++) {
        plan.in_place = in_place;
        results[in_place] = trial_run(s->comm, &plan, &s->buffers);
        s->wrong += results[in_place].wrong;
    }
    if (s->prints)
        print_row(s, &plan, results);
    s->rows++;
}

/* A block has at least one element, and sizes that round to the same count run once. */
static void run_sizes(sweeping *s, trial_plan plan)
{
    const sweep *range = s->sweep;
    size_t unit_bytes = exercise_blocks(plan.exercise, s->size) * tutti_type_bytes(plan.type);
    for (size_t bytes = range->least_bytes; bytes <= range->most_bytes;
         bytes = range->step_bytes ? bytes + range->step_bytes : size_max(bytes * range->factor, 1)) {
        size_t count = size_max(bytes / unit_bytes, 1);
        if (count != plan.count) {
            plan.count = count;
            run_row(s, plan);
        }
    }
}

static void run_types(sweeping *s, trial_plan plan)
{
    bool folds = call_shapes[plan.exercise->kind].folds;
    if (s->prints && !s->sweep->json)
        printf("# %s, %s\n", plan.exercise->name, sweep_mode_name(plan.mode));
    if (!exercise_blocks(plan.exercise, s->size)) {
        run_row(s, plan);
        return;
    }
    EACH_OF (type, s->sweep->types)
        EACH_OF (op, folds ? s->sweep->ops : 1) {
            plan.type = (tutti_type)type;
            plan.op = op;
            if (!folds || tutti_op_accepts(op, plan.type))
                run_sizes(s, plan);
        }
}

static void allocate_buffers(sweeping *s)
{
    size_t bytes = size_max(s->sweep->most_bytes, (size_t)s->size * tutti_type_bytes(TUTTI_C128));
    size_t buffers_here = 2 * (size_t)(s->size / tutti_host_count(s->comm));
    size_t memory_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    if (bytes > memory_bytes / buffers_here)
        die("%zu buffers of %zu MiB do not fit in this host's %zu MiB; lower -e", buffers_here, bytes / MIB,
            memory_bytes / MIB);
    s->buffers = buffers_create(s->comm, s->sweep->memory, bytes);
}

bool sweep_run(const sweep *range, tutti_comm *comm)
{
    sweeping s = {.sweep = range, .comm = comm, .size = tutti_size(comm), .prints = tutti_rank(comm) == 0};
    allocate_buffers(&s);
    /* Rank 0 has its GPU to itself while it times plain copies. */
    must(tutti_barrier(comm, NULL));
    if (s.prints)
        print_opening(&s);
    must(tutti_barrier(comm, NULL));
    EACH_OF (index, range->exercises)
        EACH_OF (mode, range->modes)
            run_types(&s, (trial_plan){.exercise = &exercises[index],
                                       .mode = (trial_mode)mode,
                                       .root = range->root,
                                       .warm_up_calls = range->warm_up_calls,
                                       .calls = range->calls});
    if (s.prints)
        print_closing(&s);
    buffers_destroy(&s.buffers);
    return s.wrong == 0;
}
