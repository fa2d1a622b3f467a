#include "boot/handshake.h"

#include <sodium.h>
#include <string.h>

static const char magic[6] = "Tutti";

static void compute_proof(const handshake *h, uint8_t said, uint8_t *token)
{
    uint8_t text[sizeof h->openings + 2] = {(uint8_t)h->step, said};
    memcpy(text + 2, h->openings, sizeof h->openings);
    crypto_generichash(token, sizeof h->openings->token, text, sizeof text, h->key, sizeof h->key);
}

greeting handshake_say(handshake *h, verdict v)
{
    greeting g = {.version = WIRE_VERSION, .verdict = (uint8_t)v, .intent = h->intent};
    memcpy(g.magic, magic, sizeof magic);
    if (h->step < HANDSHAKE_CHALLENGED) {
        randombytes_buf(g.token, sizeof g.token);
        h->openings[h->step] = g;
    } else if (v != VERDICT_SECRET) {
        compute_proof(h, g.verdict, g.token);
    }
    h->step++;
    return g;
}

verdict handshake_hear(handshake *h, const greeting *g)
{
    if (memcmp(g->magic, magic, sizeof magic) != 0)
        return VERDICT_JUNK;
    if (g->version != WIRE_VERSION)
        return VERDICT_VERSION;
    if (h->step == 0)
        h->intent = g->intent;
    bool from_listener = h->step % 2;
    if (memcmp(&g->intent, &h->intent, sizeof h->intent) != 0 || g->verdict >= VERDICT_JUNK ||
        (g->verdict != VERDICT_GO && !from_listener))
        return VERDICT_JUNK;

    if (h->step < HANDSHAKE_CHALLENGED) {
        h->openings[h->step++] = *g;
        return g->verdict == VERDICT_GO ? VERDICT_GO : VERDICT_UNKNOWN;
    }
    uint8_t proof[sizeof g->token];
    compute_proof(h, g->verdict, proof);
    h->step++;
    return sodium_memcmp(proof, g->token, sizeof proof) == 0 ? (verdict)g->verdict : VERDICT_SECRET;
}
