/* Names and keys made from other bytes. The label keeps apart digests of the same bytes for different uses. */
#pragma once

#include <sodium.h>
#include <string.h>

static inline void derive(const char *label, const void *data, size_t bytes, void *out, size_t out_bytes)
{
    crypto_generichash_state state;
    uint8_t whole[crypto_generichash_BYTES];
    crypto_generichash_init(&state, NULL, 0, sizeof whole);
    crypto_generichash_update(&state, (const uint8_t *)label, strlen(label) + 1);
    crypto_generichash_update(&state, data, bytes);
    crypto_generichash_final(&state, whole, sizeof whole);
    memcpy(out, whole, out_bytes);
}

static inline uint64_t derive_word(const char *label, const void *data, size_t bytes)
{
    uint64_t word;
    derive(label, data, bytes, &word, sizeof word);
    return word;
}
