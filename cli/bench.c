/* tutti bench: reads what to time, and gets the ranks to time it on. */
#include "binding.h"
#include "command.h"
#include "launch.h"
#include "sweep.h"

#include "base/text.h"

#include <errno.h>
#include <pthread.h>

enum { KEY_ITERS = 256, KEY_MEMORY, KEY_THREADS, KEY_JSON, KEY_JOIN };

#define MOST_BYTES ((size_t)1 << 44)

typedef struct {
    sweep sweep;
    int size;  /* 0 to join a launcher's ranks */
    bool join; /* this process is one of the ranks that -n asked for */
} request;

static const struct argp_option flags[] = {
    {NULL, 0, NULL, 0, "Ranks:", 1},
    {"ranks", 'n', "N", 0, "Start N ranks here; without it, join a launcher's", 0},
    {"threads", KEY_THREADS, NULL, 0, "Make those ranks threads of one process", 0},
    {"join", KEY_JOIN, NULL, OPTION_HIDDEN, NULL, 0},
    {NULL, 0, NULL, 0, "Sizes, of a rank's larger buffer:", 2},
    {"minbytes", 'b', "SIZE", 0, "The first (8)", 0},
    {"maxbytes", 'e', "SIZE", 0, "The last (32M)", 0},
    {"stepfactor", 'f', "N", 0, "Multiply by this (4)", 0},
    {"stepbytes", 'i', "SIZE", 0, "Or add this", 0},
    {NULL, 0, NULL, 0, "Calls; a list has commas, or is \"all\":", 3},
    {"datatype", 'd', "LIST", 0, "Types, such as bf16 or i64 (f32)", 0},
    {"op", 'o', "LIST", 0, "Operators, such as max or avg (sum)", 0},
    {"mode", 'm', "LIST", 0, "blocking (the default), nonblocking, persistent, grouped", 0},
    {"root", 'r', "RANK", 0, "The root, where there is one (0)", 0},
    {"memory", KEY_MEMORY, "KIND", 0, "malloc (the default), heap for tutti_alloc(), or cuda", 0},
    {NULL, 0, NULL, 0, "Timing:", 4},
    {"iters", KEY_ITERS, "N", 0, "Timed calls (as many as take 20 ms)", 0},
    {"warmup_iters", 'w', "N", 0, "Calls before those (2)", 0},
    {"json", KEY_JSON, NULL, 0, "Print JSON in place of the table", 0},
    {0},
};

static const char *exercise_name(int index)
{
    return exercises[index].name;
}

static uint32_t argument_set(const struct argp_state *state, const char *flag, const char *text, int count,
                             const char *(*name_of)(int index))
{
    char list[1024];
    snprintf(list, sizeof list, "%s", text);
    uint32_t set = 0;
    for (char *rest = list; rest;) {
        const char *name = text_trim(strsep(&rest, ","));
        set |=
            text_same_name(name, "all") ? (1U << count) - 1 : 1U << argument_choice(state, flag, name, count, name_of);
    }
    return set;
}

static void check_together(struct argp_state *state, request *r)
{
    sweep *s = &r->sweep;
    s->exercises = s->exercises ? s->exercises : 1;
    if (s->most_bytes == SIZE_MAX)
        s->most_bytes = size_max(32 * MIB, s->least_bytes == SIZE_MAX ? 0 : s->least_bytes);
    if (s->least_bytes == SIZE_MAX)
        s->least_bytes = size_min(8, s->most_bytes);
    if (s->least_bytes > s->most_bytes)
        argp_error(state, "-b %zu is above -e %zu", s->least_bytes, s->most_bytes);
    if (s->most_bytes > MOST_BYTES || s->step_bytes > MOST_BYTES)
        argp_error(state, "expected sizes of at most 16T");
    if (s->threads && !r->size)
        argp_error(state, "--threads needs -n");
    if (r->size && s->root >= r->size)
        argp_error(state, "-r %d: expected a rank below %d", s->root, r->size);

    bool folds = false;
    for (int index = 0; index < exercise_count; index++)
        folds = folds || (s->exercises >> index & 1 && call_shapes[exercises[index].kind].folds);
    for (int type = 0; type < TUTTI_OPAQUE; type++)
        for (int op = 0; op < TUTTI_OP_COUNT; op++)
            if (!folds || (s->types >> type & s->ops >> op & 1 && tutti_op_accepts(op, (tutti_type)type)))
                return;
    fold_refuse((tutti_type)__builtin_ctz(s->types), __builtin_ctz(s->ops));
    argp_error(state, "%s", tutti_last_error());
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    request *r = state->input;
    sweep *s = &r->sweep;
    switch (key) {
    case ARGP_KEY_ARG:
        s->exercises |= argument_set(state, "collective", text, exercise_count, exercise_name);
        break;
    case 'n':
        r->size = (int)argument_integer(state, "-n", text, 1, LAUNCH_MOST_RANKS);
        break;
    case 'b':
        s->least_bytes = argument_bytes(state, "-b", text);
        break;
    case 'e':
        s->most_bytes = argument_bytes(state, "-e", text);
        break;
    case 'f':
        s->factor = (size_t)argument_integer(state, "-f", text, 2, 1 << 16);
        break;
    case 'i':
        s->step_bytes = argument_bytes(state, "-i", text);
        break;
    case 'd':
        s->types = argument_set(state, "-d", text, TUTTI_OPAQUE, argument_type_name);
        break;
    case 'o':
        s->ops = argument_set(state, "-o", text, TUTTI_OP_COUNT, tutti_op_name);
        break;
    case 'm':
        s->modes = argument_set(state, "-m", text, MODE_COUNT, sweep_mode_name);
        break;
    case 'r':
        s->root = (int)argument_integer(state, "-r", text, 0, TUTTI_MAX_RANKS - 1);
        break;
    case 'w':
        s->warm_up_calls = argument_integer(state, "-w", text, 0, INT32_MAX);
        break;
    case KEY_ITERS:
        s->calls = argument_integer(state, "--iters", text, 1, INT32_MAX);
        break;
    case KEY_MEMORY:
        s->memory = (buffer_memory)argument_choice(state, "--memory", text, MEMORY_COUNT, buffers_memory_name);
        break;
    case KEY_THREADS:
        s->threads = true;
        break;
    case KEY_JSON:
        s->json = true;
        break;
    case KEY_JOIN:
        r->join = true;
        break;
    case ARGP_KEY_SUCCESS:
        check_together(state, r);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

typedef struct {
    const sweep *sweep;
    tutti_comm *comm;
    pthread_t thread;
    bool right;
} member;

/* Times and counts travel in host memory. */
static tutti_options options_for(const sweep *s)
{
    tutti_options options = TUTTI_OPTIONS_INIT;
    options.memory = s->memory == MEMORY_CUDA ? TUTTI_MEMORY_DETECT : TUTTI_MEMORY_HOST;
    return options;
}

static void *take_part(void *context)
{
    member *m = context;
    m->right = sweep_run(m->sweep, m->comm);
    must(tutti_comm_destroy(m->comm));
    return NULL;
}

static bool run_threads(const request *r)
{
    tutti_comm **comms = must_allocate((size_t)r->size, sizeof(tutti_comm *));
    member *members = must_allocate((size_t)r->size, sizeof *members);
    tutti_options options = options_for(&r->sweep);
    must(tutti_comm_local(r->size, &options, comms));
    binding *cores = binding_create(r->size);
    for (int rank = 0; rank < r->size; rank++) {
        members[rank] = (member){.sweep = &r->sweep, .comm = comms[rank]};
        /* A thread inherits its creator's binding. */
        if (!binding_apply(cores, rank) ||
            (errno = pthread_create(&members[rank].thread, NULL, take_part, &members[rank])))
            die("cannot start rank %d: %m", rank);
    }
    for (int rank = 0; rank < r->size; rank++)
        pthread_join(members[rank].thread, NULL);
    bool right = members[0].right;
    binding_destroy(cores);
    free(members);
    free(comms);
    return right;
}

/* Starts this very command again as each rank. */
static int run_processes(const request *r, int argc, char **argv)
{
    char **words = must_allocate((size_t)argc + 3, sizeof *words);
    char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        die("cannot find this program's file: %m");
    memcpy(words, (char *[]){self, "bench", "--join"}, 3 * sizeof *words);
    memcpy(words + 3, argv + 1, (size_t)(argc - 1) * sizeof *words);
    int status = launch(&(launch_options){.size = r->size, .argv = words, .grace_ms = LAUNCH_GRACE_MS});
    free(self);
    free(words);
    return status;
}

int bench_main(int argc, char **argv)
{
    static const struct argp parser = {
        .options = flags,
        .parser = parse,
        .args_doc = "[COLLECTIVE...]",
        .doc = "Times collectives out of place and in place, and checks every element of their results. The columns "
               "are those of nccl-tests; the time is the slowest rank's.\v"
               "A collective is allreduce (the default), reduce, reduce_scatter, scan, exscan, broadcast, allgather, "
               "gather, scatter, alltoall, a v form such as alltoallv, sendrecv, barrier, or all.\n\n"
               "Examples:\n"
               "  tutti bench -n 4\n"
               "  tutti bench alltoall -n 8 -b 1k -e 256M -f 2\n"
               "  tutti bench allreduce -n 4 --threads -d bf16,f32 -o sum,max -m all\n"
               "  tutti bench all -n 2 --memory heap --json\n"
               "  tutti bench allreduce -n 8 --memory cuda -b 1M -e 256M\n"
               "  srun -N 4 --mpi=pmix tutti bench allgather",
    };
    request r = {.sweep = {.types = 1U << TUTTI_F32,
                           .ops = 1U << TUTTI_SUM,
                           .modes = 1U << MODE_BLOCKING,
                           .least_bytes = SIZE_MAX, /* not given */
                           .most_bytes = SIZE_MAX,
                           .factor = 4,
                           .warm_up_calls = 2}};
    argp_parse(&parser, argc, argv, 0, NULL, &r);
    if (r.sweep.threads)
        return run_threads(&r) ? EXIT_SUCCESS : EXIT_FAILURE;
    if (r.size && !r.join)
        return run_processes(&r, argc, argv);
    member self = {.sweep = &r.sweep};
    tutti_options options = options_for(&r.sweep);
    must(tutti_comm_from_env(&options, &self.comm));
    take_part(&self);
    return self.right ? EXIT_SUCCESS : EXIT_FAILURE;
}
