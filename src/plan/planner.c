#include "plan/planner.h"

#include "base/failure.h"

tutti_status planner_init(planner *p, int rank, int size, const int *hosts, int label_limit, const tune *t)
{
    *p = (planner){.placement = placement_create(size, hosts, label_limit), .tune = t, .rank = rank};
    return p->placement ? TUTTI_OK : fail_memory();
}

void planner_free(planner *p)
{
    for (size_t i = 0; i < COUNT_OF(p->plans); i++) {
        schedule_free(&p->plans[i].first);
        schedule_free(&p->plans[i].last);
    }
    builder_free(&p->builder);
    placement_destroy(p->placement);
}

static tutti_status find_recipe(const planner *p, const call *c, plan *out)
{
    choice_key key = choose_key(p->tune, c, p->placement->size);
    const plan *alike = p->plans;
    while (alike < p->plans + COUNT_OF(p->plans) && memcmp(&alike->key, &key, sizeof key) != 0)
        alike++;
    candidate chosen;
    if (alike < p->plans + COUNT_OF(p->plans))
        chosen.recipe = alike->recipe;
    else
        TRY(choose(&typical_machine, p->placement, p->tune, c, &chosen));
    out->key = key;
    out->recipe = chosen.recipe;
    return TUTTI_OK;
}

static tutti_status make_plan(planner *p, const call *c, plan *out)
{
    TRY(find_recipe(p, c, out));
    if (c->sig.form == FORM_V)
        return TUTTI_OK;
    out->chunks = build_chunk_count(&out->recipe, c, p->placement->size);
    out->last_is_shorter = out->chunks > 1 && c->count % out->recipe.window;
    if (out->last_is_shorter)
        TRY(build_schedule(&p->builder, &out->recipe, p->placement, c, p->rank, out->chunks - 1, &out->last));
    return build_schedule(&p->builder, &out->recipe, p->placement, c, p->rank, 0, &out->first);
}

tutti_status planner_plan(planner *p, const call *c, const plan **out)
{
    signature sig = c->sig;
    sig.number = 0;
    sig.persistent = 0;
    uint8_t in_place = c->in_place ? 1 + (c->src == c->dst) : 0;

    size_t seen = 0;
    plan *found = &p->plans[p->latest];
    for (; seen < COUNT_OF(p->plans) && !(signature_equal(&found->sig, &sig) && found->in_place == in_place); seen++)
        found = &p->plans[p->latest = (p->latest + 1) % COUNT_OF(p->plans)];
    if (unlikely(seen == COUNT_OF(p->plans))) {
        found = &p->plans[p->latest = p->oldest++ % COUNT_OF(p->plans)];
        found->sig = (signature){0};
        TRY(make_plan(p, c, found));
        found->sig = sig;
        found->in_place = in_place;
    }
    if (c->sig.form == FORM_V)
        found->chunks = build_chunk_count(&found->recipe, c, p->placement->size);
    *out = found;
    return TUTTI_OK;
}

tutti_status planner_schedule(planner *p, const plan *made, const call *c, size_t chunk, schedule *spare,
                              const schedule **out)
{
    if (c->sig.form != FORM_V) {
        *out = made->last_is_shorter && chunk == made->chunks - 1 ? &made->last : &made->first;
        return TUTTI_OK;
    }
    *out = spare;
    return build_schedule(&p->builder, &made->recipe, p->placement, c, p->rank, chunk, spare);
}
