/* tutti plan: how a call would run on a machine that need not exist. */
#include "command.h"

#include "base/settings.h"
#include "base/text.h"
#include "plan/choose.h"

#include <math.h>
#include <stdlib.h>

typedef enum { ORDER_BLOCKS, ORDER_ROUND_ROBIN, ORDER_COUNT } order;

typedef struct {
    call_kind kind;
    int hosts;
    int ranks;
    int root;
    order order;
    size_t bytes;
    tutti_type type;
    tutti_op op;
    machine machine;
    const char *tune;
} question;

typedef struct {
    const char *name;
    double factor;
} unit;

static const char *order_name(int index)
{
    return index == ORDER_BLOCKS ? "blocks" : "round-robin";
}

static const char *kind_name(int index)
{
    return call_shapes[index].name;
}

/* A number and one of `units`, which end in a null name. */
static double argument_quantity(const struct argp_state *state, const char *flag, const char *text, const unit *units,
                                const char *examples)
{
    char *end;
    double number = strtod(text, &end);
    char word[16];
    snprintf(word, sizeof word, "%s", end);
    for (; end != text && units->name; units++)
        if (text_same_name(text_trim(word), units->name) && number > 1e-9 && number < 1e12)
            return number * units->factor;
    argp_error(state, "%s \"%s\": expected a positive number with its unit, such as %s", flag, text, examples);
    return 0;
}

static double argument_latency(const struct argp_state *state, const char *text)
{
    static const unit units[] = {{"ns", 1e-9}, {"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3}, {"s", 1}, {NULL, 0}};
    return argument_quantity(state, "--latency", text, units, "10us or 1.5ms");
}

static double argument_bandwidth(const struct argp_state *state, const char *text)
{
    static const unit bits[] = {{"mbit", 1e6 / 8}, {"mbit/s", 1e6 / 8}, {"mbps", 1e6 / 8}, {"mb/s", 1e6 / 8},
                                {"gbit", 1e9 / 8}, {"gbit/s", 1e9 / 8}, {"gbps", 1e9 / 8}, {"gb/s", 1e9 / 8},
                                {"g", 1e9 / 8},    {"gbe", 1e9 / 8},    {NULL, 0}};
    double rate = argument_quantity(state, "--bandwidth", text, bits, "25Gbit/s or 3GB/s");
    return strstr(text, "B/s") || strstr(text, "Bps") ? 8 * rate : rate;
}

static void check_question(const struct argp_state *state, question *q)
{
    if (!q->ranks)
        q->ranks = q->hosts;
    if (q->ranks < q->hosts)
        argp_error(state, "--ranks counts the ranks of all hosts, so %d is too few for %d hosts", q->ranks, q->hosts);
    if (q->root >= q->ranks)
        argp_error(state, "--root %d is not one of %d ranks", q->root, q->ranks);
    if (q->bytes % tutti_type_bytes(q->type))
        argp_error(state, "--size %zu is not a whole number of %s elements", q->bytes, tutti_type_name(q->type));
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    question *q = state->input;
    call_form form = FORM_REGULAR;
    switch (key) {
    case 'H':
        q->hosts = (int)argument_integer(state, "--hosts", text, 1, TUTTI_MAX_RANKS);
        return 0;
    case 'n':
        q->ranks = (int)argument_integer(state, "--ranks", text, 1, TUTTI_MAX_RANKS);
        return 0;
    case 'p':
        q->order = (order)argument_choice(state, "--placement", text, ORDER_COUNT, order_name);
        return 0;
    case 's':
        q->bytes = argument_bytes(state, "--size", text);
        return 0;
    case 'd':
        q->type = argument_type(state, "--type", text);
        return 0;
    case 'o':
        q->op = argument_op(state, "--op", text);
        return 0;
    case 'r':
        q->root = (int)argument_integer(state, "--root", text, 0, TUTTI_MAX_RANKS - 1);
        return 0;
    case 'l':
        q->machine.network.latency = argument_latency(state, text);
        q->machine.network.gap = fmin(q->machine.network.gap, q->machine.network.latency * 0.4);
        return 0;
    case 'w':
        q->machine.network.bytes_per_second = argument_bandwidth(state, text);
        return 0;
    case 't':
        q->tune = text;
        return 0;
    case ARGP_KEY_ARG:
        if (state->arg_num > 0)
            return ARGP_ERR_UNKNOWN;
        if (collective_parse(text, &q->kind, &form) != TUTTI_OK)
            q->kind = (call_kind)argument_choice(state, "collective", text, CALL_KIND_COUNT, kind_name);
        if (form == FORM_V)
            argp_error(state, "%s has no one size; ask for %s", text, call_shapes[q->kind].name);
        return 0;
    case ARGP_KEY_END:
        check_question(state, q);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static placement *place_ranks(const question *q)
{
    int *hosts = must_allocate((size_t)q->ranks, sizeof *hosts);
    for (int host = 0; host < q->hosts; host++) {
        block ranks = block_of((size_t)q->ranks, (size_t)q->hosts, (size_t)host);
        for (size_t i = 0; i < ranks.count; i++)
            hosts[q->order == ORDER_BLOCKS ? ranks.offset + i : host + i * q->hosts] = host;
    }
    placement *p = placement_create(q->ranks, hosts, q->hosts);
    free(hosts);
    if (!p)
        die("out of memory");
    return p;
}

/* What must cross the busiest link in one direction, with any algorithm and any order of folding. */
static double least_link_bytes(const question *q, const placement *p)
{
    const call_shape *shape = &call_shapes[q->kind];
    double bytes = q->hosts > 1 && q->kind != CALL_BARRIER ? (double)q->bytes : 0;
    double fullest = placement_host(p, p->fullest_host).count;
    if (q->kind == CALL_ALLREDUCE)
        return 2 * bytes * (q->hosts - 1) / q->hosts;
    if (q->kind == CALL_ALLTOALL)
        return bytes * fullest * (q->ranks - fullest);
    if (q->kind == CALL_GATHER || q->kind == CALL_SCATTER)
        return bytes * (q->ranks - placement_host(p, p->host_of[q->root]).count);
    return shape->src_blocks || shape->dst_blocks ? bytes * (q->ranks - p->fewest) : bytes;
}

typedef struct {
    char text[32];
} words;

static words in_units(double value, const char *const *names, double step)
{
    for (; value >= step && names[1]; names++)
        value /= step;
    words w;
    snprintf(w.text, sizeof w.text, value < 100 ? "%.3g %s" : "%.0f %s", value, *names);
    return w;
}

static words in_bytes(double bytes)
{
    return in_units(bytes, (const char *const[]){"B", "KiB", "MiB", "GiB", "TiB", NULL}, 1024);
}

static words in_seconds(double seconds)
{
    return in_units(seconds * 1e6, (const char *const[]){"us", "ms", "s", NULL}, 1000);
}

static words host_stages(const recipe *r)
{
    words w;
    snprintf(w.text, sizeof w.text, r->rails > 1 ? "%d rails" : r->rails ? "leader" : "none", r->rails);
    return w;
}

static bool same_recipe(const recipe *a, const recipe *b)
{
    return a->algorithm == b->algorithm && a->goal == b->goal && a->rails == b->rails;
}

static int by_time(const void *a, const void *b)
{
    double x = ((const candidate *)a)->forecast.seconds;
    double y = ((const candidate *)b)->forecast.seconds;
    return (x > y) - (x < y);
}

/* The library chooses for its typical machine, so a row is what it would run if told to use that algorithm. */
static void print_table(const question *q, const placement *p, const call *c, const recipe *chosen)
{
    static const char *const goal_names[GOAL_COUNT] = {"all", "root", "owners", "prefix"};
    candidate rows[ALGORITHM_COUNT];
    size_t count = 0;
    pattern scratch = {0};
    for (algorithm a = ALGORITHM_FIRST_SCHEDULE; a < ALGORITHM_COUNT; a++) {
        tune only = {1, {{.most_bytes = SIZE_MAX, .kind = CALL_KIND_COUNT, .algorithm = (uint8_t)a}}};
        candidate *row = &rows[count];
        must(choose(&typical_machine, p, &only, c, row));
        row->forecast = cost_predict(&q->machine, p, c, call_lengths(c, p->size), &scratch, &row->recipe);
        count += row->recipe.algorithm == a;
    }
    free(scratch.moves.items);
    qsort(rows, count, sizeof *rows, by_time);

    printf("  %-10s %-9s %-12s %7s %8s %13s %10s\n", "Algorithm", "Meets at", "Host stages", "Rounds", "Chunks",
           "Busiest link", "Time");
    for (const candidate *row = rows; row < rows + count; row++) {
        const recipe *r = &row->recipe;
        printf("%c %-10s %-9s %-12s %7d %8zu %13s %10s%s\n", same_recipe(r, chosen) ? '*' : ' ',
               algorithm_names[r->algorithm], goal_names[r->goal], host_stages(r).text, row->forecast.rounds,
               row->forecast.chunks, in_bytes(row->forecast.link_bytes).text, in_seconds(row->forecast.seconds).text,
               recipe_serves(r, p, c, false) ? "" : "  other bits");
    }
}

static void answer(const question *q, const tune *rules)
{
    const call_shape *shape = &call_shapes[q->kind];
    if (shape->folds && !tutti_op_accepts(q->op, q->type))
        must(fold_refuse(q->type, q->op));
    size_t element_bytes = tutti_type_bytes(q->type);
    size_t count = q->kind == CALL_BARRIER ? 0 : q->bytes / element_bytes;
    call c = {
        .sig = {.count = count, .element_bytes = (uint32_t)element_bytes, .root = (uint16_t)q->root, .kind = q->kind},
        .count = count,
        .fold = shape->folds ? &fold_builtin[q->type][q->op] : NULL};
    placement *p = place_ranks(q);
    candidate chosen;
    must(choose(&typical_machine, p, rules, &c, &chosen));

    const path_model *network = &q->machine.network;
    printf("%s", shape->name);
    if (q->kind != CALL_BARRIER)
        printf(" of %s%s, %s", in_bytes((double)q->bytes).text,
               shape->src_blocks || shape->dst_blocks ? " a block" : "", tutti_type_name(q->type));
    if (shape->folds)
        printf(" %s", tutti_op_name(q->op));
    printf(": %d ranks on %d hosts (%s), links of %s and %.3g Gbit/s\n\n", q->ranks, q->hosts, order_name(q->order),
           in_seconds(network->latency).text, network->bytes_per_second * 8e-9);
    print_table(q, p, &c, &chosen.recipe);
    double least = least_link_bytes(q, p);
    printf("  %-50s %13s %10s\n\n", "Lower bound", in_bytes(least).text,
           in_seconds(q->hosts > 1 ? network->latency + least / network->bytes_per_second : 0).text);
    printf(q->hosts > 1 ? "* is Tutti's choice. TUTTI_TUNE=%s=ALGORITHM forces another.\n"
                        : "On one host Tutti runs none of these unless TUTTI_TUNE=%s=ALGORITHM forces it.\n",
           shape->name);
    placement_destroy(p);
}

int plan_main(int argc, char **argv)
{
    static const struct argp_option options[] = {
        {"hosts", 'H', "N", 0, "Number of hosts (2)", 0},
        {"ranks", 'n', "N", 0, "Number of ranks on all hosts together (one a host)", 0},
        {"placement", 'p', "ORDER", 0, "blocks or round-robin (blocks)", 0},
        {"size", 's', "BYTES", 0, "Of the vector, or of one block where each rank has one (1M)", 0},
        {"type", 'd', "TYPE", 0, "Element type (f32)", 0},
        {"op", 'o', "OP", 0, "Operator (sum)", 0},
        {"root", 'r', "RANK", 0, "Root (0)", 0},
        {"latency", 'l', "TIME", 0, "From a send to its receive on another host (10us)", 0},
        {"bandwidth", 'w', "RATE", 0, "Of a host's link, each way (25Gbit/s)", 0},
        {"tune", 't', "RULES", 0, "Forces algorithms ($TUTTI_TUNE)", 0},
        {0},
    };
    static const struct argp parser = {
        .options = options,
        .parser = parse,
        .args_doc = "[COLLECTIVE]",
        .doc = "Explains how a call (allreduce by default) would run between hosts: each algorithm's rounds, bytes on "
               "the busiest link and predicted time, beside a lower bound. Starts no ranks.\v"
               "Examples:\n"
               "  tutti plan allreduce --hosts 64 --ranks 4096 --size 64M\n"
               "  tutti plan alltoall -H 8 -n 64 -s 1k --latency 2us --bandwidth 200Gbit/s\n"
               "  tutti plan -H 4 -n 16 --placement round-robin --type bf16",
    };
    question q = {.kind = CALL_ALLREDUCE, .hosts = 2, .bytes = MIB, .type = TUTTI_F32, .machine = typical_machine};
    argp_parse(&parser, argc, argv, 0, NULL, &q);

    settings current;
    must(settings_read(&current));
    must(fold_init((isa_choice)current.isa));
    tune rules;
    if (tune_parse(q.tune ? q.tune : current.tune, &rules) != TUTTI_OK)
        die("%s: %s", q.tune ? "--tune" : "TUTTI_TUNE", tutti_last_error());
    answer(&q, &rules);
    return EXIT_SUCCESS;
}
