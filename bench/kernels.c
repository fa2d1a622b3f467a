/* Times the kernels alone, on one core: `kernels [FILTER]` prints the rows whose "type op" contains FILTER.
 * TUTTI_ISA chooses the instruction set. Rates count the bytes of one source; each figure is the best of its rounds. */
#include "base/clock.h"
#include "base/failure.h"
#include "fold/fold.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SOURCES = 8, ROUNDS = 5 };
#define BUFFER_BYTES (64 * MIB)

typedef struct {
    const char *title;
    size_t bytes;
    int sources;
    bool stream;
    bool copy;
} column;

static const column columns[] = {
    {"2x8B ns", 8, 2, false, false},           {"2x16B ns", 16, 2, false, false},
    {"2x100B ns", 100, 2, false, false},       {"2x1K ns", KIB, 2, false, false},
    {"2x64K GB/s", 64 * KIB, 2, false, false}, {"+copy", 64 * KIB, 2, false, true},
    {"4x64K", 64 * KIB, 4, false, false},      {"2x64M", BUFFER_BYTES, 2, true, false},
    {"4x64M", BUFFER_BYTES, 4, true, false},   {"8x64M", BUFFER_BYTES, 8, true, false},
};

static const void *sources[SOURCES];
static char *outputs;

/* A null `f` stands for a copy of the first source. */
static double best_ns(const fold *f, const column *c)
{
    size_t count = f ? size_max(c->bytes / f->element_bytes, 1) : 0;
    fold_pass pass = {sources,  NULL, c->sources, c->sources, count, outputs, c->copy ? outputs + BUFFER_BYTES : NULL,
                      c->stream};
    size_t calls = size_clamp(8 * MIB / c->bytes, 1, 20000);
    int64_t best = INT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start = clock_now_ns();
        for (size_t call = 0; call < calls; call++)
            if (f)
                fold_run(f, &pass);
            else
                fold_copy(sources[0], c->bytes, pass.stream, pass.dst, NULL);
        int64_t took = clock_now_ns() - start;
        best = took < best ? took : best;
    }
    return (double)best / (double)calls;
}

static void print_row(const char *name, const fold *f, const char *filter)
{
    if (!strstr(name, filter))
        return;
    printf("%-16s", name);
    for (const column *c = columns; c < columns + COUNT_OF(columns); c++)
        printf("%11.1f", c->bytes <= KIB ? best_ns(f, c) : (double)c->bytes / best_ns(f, c));
    printf("\n");
}

int main(int argc, char **argv)
{
    settings wanted;
    if (settings_read(&wanted) != TUTTI_OK || fold_init(wanted.isa) != TUTTI_OK) {
        fprintf(stderr, "%s\n", failure_last()->text);
        return 1;
    }
    char *memory = aligned_alloc(LINE_BYTES, (SOURCES + 2) * BUFFER_BYTES);
    if (!memory) {
        perror("kernels");
        return 1;
    }
    memset(memory, 0x3c, (SOURCES + 2) * BUFFER_BYTES); /* a normal number in every format */
    for (int i = 0; i < SOURCES; i++)
        sources[i] = memory + i * BUFFER_BYTES;
    outputs = memory + SOURCES * BUFFER_BYTES;

    const char *filter = argc > 1 ? argv[1] : "";
    printf("%-16s", fold_isa_name());
    for (size_t c = 0; c < COUNT_OF(columns); c++)
        printf("%11s", columns[c].title);
    printf("\n");
    print_row("copy", NULL, "");
    for (tutti_type type = 0; type < TUTTI_TYPE_COUNT; type++)
        for (tutti_op op = 0; op < TUTTI_OP_COUNT; op++) {
            char name[32];
            snprintf(name, sizeof name, "%s %s", fold_types[type].name, fold_op_names[op]);
            if (fold_accepts(type, op))
                print_row(name, &fold_builtin[type][op], filter);
        }
    free(memory);
    return 0;
}
