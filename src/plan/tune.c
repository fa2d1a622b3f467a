#include "plan/tune.h"

#include "base/failure.h"
#include "base/text.h"

#include <limits.h>
#include <stdio.h>

const char *const algorithm_names[ALGORITHM_COUNT] = {
    [ALGORITHM_EXCHANGE] = "exchange", [ALGORITHM_FLAT] = "flat",     [ALGORITHM_SLICES] = "slices",
    [ALGORITHM_CLIMB] = "climb",       [ALGORITHM_DIRECT] = "direct", [ALGORITHM_DOUBLING] = "doubling",
    [ALGORITHM_HALVING] = "halving",   [ALGORITHM_BRUCK] = "bruck",   [ALGORITHM_PAIRWISE] = "pairwise",
    [ALGORITHM_TREE] = "tree",         [ALGORITHM_RING] = "ring",
};

typedef struct {
    char text[48];
} bare_name;

/* "all-reduce", "All Reduce" and "all_reduce" all stand for allreduce. */
static bare_name without_joints(const char *name)
{
    bare_name bare = {{0}};
    for (size_t length = 0; *name && length < sizeof bare.text - 1; name++)
        if (!strchr("-_ \t", *name))
            bare.text[length++] = *name;
    return bare;
}

static tutti_status find_name(const char *word, const char *what, const char *const *names, int count, int *index)
{
    int least = INT_MAX;
    for (int i = 0; i < count; i++) {
        int distance = text_distance(without_joints(word).text, without_joints(names[i]).text);
        if (distance < least) {
            least = distance;
            *index = i;
        }
    }
    if (least)
        return fail(TUTTI_INVALID_ARGUMENT, "\"%.40s\" is not %s; did you mean %s?", word, what, names[*index]);
    return TUTTI_OK;
}

tutti_status algorithm_parse(const char *word, algorithm *out)
{
    int index = 0;
    TRY(find_name(word, "an algorithm", algorithm_names, ALGORITHM_COUNT, &index));
    *out = (algorithm)index;
    return TUTTI_OK;
}

tutti_status collective_parse(const char *word, call_kind *kind, call_form *form)
{
    const char *names[2 * CALL_KIND_COUNT];
    for (int i = 0; i < 2 * CALL_KIND_COUNT; i++)
        names[i] = signature_name(
            &(signature){.kind = (uint8_t)(i % CALL_KIND_COUNT), .form = i < CALL_KIND_COUNT ? FORM_REGULAR : FORM_V});
    int index = 0;
    TRY(find_name(text_same_name(word, "bcast") ? "broadcast" : word, "a collective", names, COUNT_OF(names), &index));
    *kind = (call_kind)(index % CALL_KIND_COUNT);
    *form = index < CALL_KIND_COUNT ? FORM_REGULAR : FORM_V;
    return TUTTI_OK;
}

/* An end that is left out keeps its value. */
static tutti_status parse_end(char *text, size_t *bytes)
{
    text = text_trim(text);
    if (!*text || text_same_name(text, "inf") || text_to_bytes(text, bytes))
        return TUTTI_OK;
    return fail(TUTTI_INVALID_ARGUMENT, "\"%.40s\" is not a size; expected a range such as 0-64k or 1m-", text);
}

static tutti_status parse_range(char *text, tune_rule *rule)
{
    if (rule->only_v)
        return fail(TUTTI_INVALID_ARGUMENT, "a v form has no size that all ranks know; leave out the range");
    char *from = strsep(&text, "-");
    TRY(parse_end(from, &rule->least_bytes));
    TRY(parse_end(text ? text : from, &rule->most_bytes));
    if (rule->least_bytes > rule->most_bytes)
        return fail(TUTTI_INVALID_ARGUMENT, "the range from %zu to %zu bytes is empty", rule->least_bytes,
                    rule->most_bytes);
    return TUTTI_OK;
}

static tutti_status parse_condition(char *text, tune_rule *rule)
{
    const char *name = text_trim(strsep(&text, ":"));
    if (*name && !text_same_name(name, "all") && !text_same_name(name, "*")) {
        call_kind kind;
        call_form form;
        TRY(collective_parse(name, &kind, &form));
        rule->kind = (uint8_t)kind;
        rule->only_v = form == FORM_V;
    }
    return text ? parse_range(text, rule) : TUTTI_OK;
}

static tutti_status parse_rule(char *text, tune_rule *rule)
{
    *rule = (tune_rule){.most_bytes = SIZE_MAX, .kind = CALL_KIND_COUNT};
    bool has_condition = strchr(text, '=');
    if (has_condition)
        TRY(parse_condition(strsep(&text, "="), rule));
    call_kind kind;
    call_form form;
    text = text_trim(text);
    if (!*text || (!has_condition && (strchr(text, ':') || collective_parse(text, &kind, &form) == TUTTI_OK)))
        return fail(TUTTI_INVALID_ARGUMENT, "a rule ends in =ALGORITHM, as in allreduce:0-64k=doubling");
    algorithm chosen;
    TRY(algorithm_parse(text, &chosen));
    rule->algorithm = (uint8_t)chosen;
    return TUTTI_OK;
}

tutti_status tune_parse(const char *text, tune *out)
{
    memset(out, 0, sizeof *out);
    char copy[2048];
    if ((size_t)snprintf(copy, sizeof copy, "%s", text ? text : "") >= sizeof copy)
        return fail(TUTTI_INVALID_ARGUMENT, "expected at most %zu characters", sizeof copy - 1);
    for (char *rest = text_trim(copy); rest;) {
        char *rule = text_trim(strsep(&rest, ",;\n"));
        if (!*rule || text_same_name(rule, "auto"))
            continue;
        if ((size_t)out->rule_count == COUNT_OF(out->rules))
            return fail(TUTTI_INVALID_ARGUMENT, "expected at most %zu rules", COUNT_OF(out->rules));
        TRY(parse_rule(rule, &out->rules[out->rule_count++]));
    }
    return TUTTI_OK;
}

uint64_t tune_digest(const tune *t)
{
    uint64_t digest = 0;
    for (const tune_rule *rule = t->rules; rule < t->rules + t->rule_count; rule++) {
        uint64_t words[] = {rule->least_bytes, rule->most_bytes, rule->kind, rule->algorithm, rule->only_v};
        for (size_t i = 0; i < COUNT_OF(words); i++) {
            digest = (digest + words[i] + 1) * 0x9e3779b97f4a7c15;
            digest ^= digest >> 29;
        }
    }
    return digest;
}

bool tune_rule_matches(const tune_rule *rule, const signature *sig)
{
    if (rule->kind != CALL_KIND_COUNT && rule->kind != sig->kind)
        return false;
    if (sig->form == FORM_V)
        return rule->least_bytes == 0 && rule->most_bytes == SIZE_MAX;
    size_t bytes = sig->count * sig->element_bytes;
    return !rule->only_v && bytes >= rule->least_bytes && bytes <= rule->most_bytes;
}
