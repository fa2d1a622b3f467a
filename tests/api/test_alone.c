/* What needs no communicator: names, blocks, ids, and the public fold. */
#include "support/oracle.h"
#include "support/suite.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static void names_are_distinct(member *me)
{
    (void)me;
    char version[32];
    snprintf(version, sizeof version, "%d.%d.%d", TUTTI_VERSION_MAJOR, TUTTI_VERSION_MINOR, TUTTI_VERSION_PATCH);
    CHECK_EQUAL(strcmp(tutti_version(), version), 0);
    for (int i = 0; i < TUTTI_TYPE_COUNT; i++)
        for (int j = 0; j < i; j++) {
            CHECK(strcmp(tutti_type_name(i), tutti_type_name(j)) != 0);
            CHECK(i >= TUTTI_OP_COUNT || strcmp(tutti_op_name(i), tutti_op_name(j)) != 0);
            CHECK(i > TUTTI_SYSTEM_ERROR || strcmp(tutti_status_name(i), tutti_status_name(j)) != 0);
        }
    CHECK(!strcmp(tutti_type_name(TUTTI_BF16), "bf16") && !strcmp(tutti_op_name(TUTTI_MAX_KEEP), "max_keep"));
    CHECK(!strcmp(tutti_status_name(TUTTI_TIMEOUT), "timeout") && tutti_status_name(99));
    CHECK(!tutti_type_name(TUTTI_TYPE_COUNT) && !tutti_type_name(-1) && !tutti_type_bytes(TUTTI_TYPE_COUNT));
    CHECK(!tutti_op_name(TUTTI_OP_COUNT) && !tutti_op_name(-1));
    CHECK(TUTTI_SUM == 0 && TUTTI_PROD == 1 && TUTTI_MAX == 2 && TUTTI_MIN == 3 && TUTTI_AVG == 4);
}

static void blocks_are_even(member *me)
{
    (void)me;
    static const size_t lengths[] = {0, 1, 10, 1000, SIZE_MAX};
    size_t offset;
    size_t count;
    for (size_t i = 0; i < COUNT_OF(lengths); i++)
        for (size_t parts = 1; parts < 20; parts++)
            for (size_t index = 0, end = 0; index < parts; index++, end += count) {
                CHECK_OK(tutti_block(lengths[i], (int)parts, (int)index, &offset, &count));
                CHECK(offset == end && count == lengths[i] / parts + (index < lengths[i] % parts));
            }
    CHECK_STATUS(tutti_block(10, 0, 0, &offset, &count), TUTTI_INVALID_ARGUMENT);
    CHECK_REFUSED(tutti_block(10, 3, 3, &offset, &count), "3");
    CHECK_REFUSED(tutti_block(10, 3, -1, &offset, &count), "-1");
}

static void ids_survive_hex(member *me)
{
    char hex[TUTTI_ID_HEX_BYTES + 1];
    CHECK_OK(tutti_id_to_hex(me->id, hex));
    CHECK(strlen(hex) == 256 && strspn(hex, "0123456789abcdef") == 256);
    tutti_id copy;
    CHECK_OK(tutti_id_from_hex(hex, &copy));
    CHECK_EQUAL(memcmp(&copy, me->id, sizeof copy), 0);
    for (char *digit = hex; *digit; digit++)
        *digit = (char)toupper(*digit);
    CHECK_OK(tutti_id_from_hex(hex, &copy));
    CHECK_EQUAL(memcmp(&copy, me->id, sizeof copy), 0);

    CHECK_REFUSED(tutti_id_from_hex(hex + 2, &copy), "256");
    memcpy(hex + 256, "0", 2);
    CHECK_REFUSED(tutti_id_from_hex(hex, &copy), "256");
    memcpy(hex + 255, "g", 2);
    CHECK_REFUSED(tutti_id_from_hex(hex, &copy), "hex");
    CHECK_STATUS(tutti_id_from_hex(NULL, &copy), TUTTI_INVALID_ARGUMENT);
    CHECK_STATUS(tutti_id_create(NULL), TUTTI_INVALID_ARGUMENT);

    CHECK_OK(tutti_id_create(&copy));
    CHECK(memcmp(&copy, me->id, sizeof copy) != 0);
}

/* Folds a random range of one buffer into another range of it. */
static void check_fold(const algebra *a, uint64_t *random)
{
    size_t count = random_below(random, random_below(random, 8) ? 150 : 20000 / a->bytes);
    size_t held = count + 1 + random_below(random, random_below(random, 2) ? 3 : 3 * count + 1);
    size_t from = random_below(random, held - count + 1);
    size_t to = random_below(random, held - count + 1);
    doing("%s of %zu x %s from %zu to %zu", tutti_op_name(a->op), count, tutti_type_name(a->type), from, to);
    buffer b = buffer_create(NULL, held * a->bytes, MEMORY_MALLOC, random_below(random, 16));
    for (size_t i = 0; i < held; i++)
        arithmetic_draw(a, random, b.model + i * a->bytes);
    buffer_commit(&b);
    for (size_t i = 0; i < count; i++) {
        char pair[2][16];
        memcpy(pair[0], b.data + (to + i) * a->bytes, a->bytes);
        memcpy(pair[1], b.data + (from + i) * a->bytes, a->bytes);
        arithmetic_fold(a, pair, sizeof pair[0], NULL, 2, b.model + (to + i) * a->bytes);
    }
    CHECK_OK(tutti_fold(b.data, held, from, b.data, held, to, count, a->type, a->op));
    buffer_check(&b, "the buffer", a);
    buffer_destroy(&b);
}

static void fold_is_a_reduction_of_two(member *me)
{
    (void)me;
    uint64_t random = random_seed();
    for (tutti_type type = 0; type < TUTTI_TYPE_COUNT; type++) {
        CHECK_EQUAL(tutti_type_bytes(type), arithmetic_type_bytes(type));
        for (tutti_op op = 0; op < TUTTI_OP_COUNT; op++) {
            algebra a = algebra_of(type, op);
            char room[16] = {0};
            CHECK_EQUAL(tutti_op_accepts(op, type), arithmetic_defines(op, type));
            if (!arithmetic_defines(op, type))
                CHECK_REFUSED(tutti_fold(room, 1, 0, room, 1, 0, 1, type, op), tutti_type_name(type),
                              tutti_op_name(op));
            for (int i = 0; arithmetic_defines(op, type) && i < SCALED(8); i++)
                check_fold(&a, &random);
        }
    }
}

static void fold_checks_its_ranges(member *me)
{
    (void)me;
    int src[4] = {1, 2, 3, 4};
    int dst[3] = {10, 20, 30};
    CHECK_REFUSED(tutti_fold(src, 4, 3, dst, 3, 0, 2, TUTTI_I32, TUTTI_SUM), "src");
    CHECK_REFUSED(tutti_fold(src, 4, 0, dst, 3, 2, 2, TUTTI_I32, TUTTI_SUM), "dst");
    CHECK_REFUSED(tutti_fold(src, 4, SIZE_MAX, dst, 3, 0, 2, TUTTI_I32, TUTTI_SUM), "src");
    CHECK_REFUSED(tutti_fold(NULL, 4, 0, dst, 3, 0, 2, TUTTI_I32, TUTTI_SUM), "src");
    CHECK_OK(tutti_fold(NULL, 0, 0, NULL, 0, 0, 0, TUTTI_I32, TUTTI_SUM));
    CHECK_OK(tutti_fold(src, 4, 2, dst, 3, 1, 2, TUTTI_I32, TUTTI_SUM));
    CHECK(dst[0] == 10 && dst[1] == 23 && dst[2] == 34);
}

static void without_a_launcher_the_world_is_one(member *me)
{
    CHECK_OK(tutti_comm_from_env(NULL, &me->comm));
    CHECK_EQUAL(tutti_host_count(me->comm), 1);
    oracle_probe(me->comm, 0, 1);
}

static void bad_worlds_are_refused(member *me)
{
    tutti_comm *comms[2];
    CHECK_REFUSED(tutti_comm_local(0, NULL, comms), "0");
    CHECK_REFUSED(tutti_comm_local(-1, NULL, comms), "-1");
    CHECK_REFUSED(tutti_comm_local(TUTTI_MAX_RANKS + 1, NULL, comms), "65536");
    CHECK_STATUS(tutti_comm_local(2, NULL, NULL), TUTTI_INVALID_ARGUMENT);
    CHECK_REFUSED(tutti_comm_join(me->id, 0, 0, NULL, comms), "0");
    CHECK_REFUSED(tutti_comm_join(me->id, 2, 2, NULL, comms), "2");
    CHECK_REFUSED(tutti_comm_join(me->id, -1, 2, NULL, comms), "-1");
    CHECK_REFUSED(tutti_comm_join(NULL, 0, 2, NULL, comms), "id");
    CHECK_REFUSED(tutti_comm_join(&(tutti_id){{0}}, 0, 2, NULL, comms), "id");

    CHECK_REFUSED(tutti_comm_local(2, &(tutti_options){0}, comms), "TUTTI_OPTIONS_INIT");
    tutti_options options = TUTTI_OPTIONS_INIT;
    options.tune = "rign";
    CHECK_REFUSED(tutti_comm_local(2, &options, comms), "rign", "ring");
    options = (tutti_options){sizeof options, .timeout_ms = -2};
    CHECK_REFUSED(tutti_comm_local(2, &options, comms), "timeout");
}

static void a_bad_setting_is_refused(member *me)
{
    CHECK_REFUSED(tutti_comm_local(1, NULL, &me->comm), "TUTTI_TIMEOUT", "soon", "30s");
}

static void null_handles_are_harmless(member *me)
{
    (void)me;
    CHECK(tutti_rank(NULL) == -1 && tutti_size(NULL) == -1);
    CHECK_OK(tutti_comm_destroy(NULL));
    CHECK_OK(tutti_request_destroy(NULL));
    CHECK_OK(tutti_free(NULL));
    for (collective kind = 0; kind < COLLECTIVE_COUNT; kind++)
        CHECK_REFUSED(collective_call(NULL, &(arguments){.kind = kind}, NULL), "null");

    tutti_comm *comm;
    tutti_stats stats;
    tutti_op op;
    int64_t value = 0;
    void *memory;
    const tutti_status statuses[] = {
        tutti_comm_split(NULL, 0, 0, &comm),
        tutti_comm_dup(NULL, &comm),
        tutti_comm_shrink(NULL, NULL, 0, &comm),
        tutti_comm_agree(NULL, &value),
        tutti_comm_abort(NULL, "reason"),
        tutti_comm_check(NULL),
        tutti_comm_stats(NULL, &stats),
        tutti_op_create(NULL, arithmetic_scramble, NULL, 1, &op),
        tutti_op_create_premul_sum(NULL, &value, TUTTI_I64, &op),
        tutti_op_destroy(NULL, TUTTI_SUM),
        tutti_alloc(NULL, 1, &memory),
        tutti_send(NULL, &value, 1, TUTTI_I64, 0, 0, NULL),
        tutti_recv(NULL, &value, 1, TUTTI_I64, 0, 0, NULL, NULL),
        tutti_request_create(NULL, NULL, NULL),
        tutti_request_start(NULL),
        tutti_request_test(NULL),
        tutti_request_wait(NULL),
        tutti_request_wait_for(NULL, 1),
        tutti_request_stats(NULL, &stats),
    };
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        if (statuses[i] != TUTTI_INVALID_ARGUMENT)
            FAIL("call %zu gave \"%s\"", i, tutti_status_name(statuses[i]));
}

#define ALONE(function) WORLD(function, 1, PROCESSES, .unjoined = true)

static const world worlds[] = {
    ALONE(names_are_distinct),
    ALONE(blocks_are_even),
    ALONE(ids_survive_hex),
    ALONE(fold_is_a_reduction_of_two),
    WORLD(fold_is_a_reduction_of_two, 1, THREADS, .unjoined = true, .environment = "TUTTI_ISA=portable"),
    ALONE(fold_checks_its_ranges),
    ALONE(without_a_launcher_the_world_is_one),
    ALONE(bad_worlds_are_refused),
    ALONE(null_handles_are_harmless),
    WORLD(a_bad_setting_is_refused, 1, THREADS, .unjoined = true, .environment = "TUTTI_TIMEOUT=soon"),
};

SUITE_MAIN(worlds)
