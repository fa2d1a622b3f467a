/* How both ends of a connection prove the job's secret before any other byte is believed. No I/O.
 *
 *   caller:   whom it wants, and a nonce
 *   listener: a nonce, or a refusal
 *   caller:   a keyed hash of both greetings
 *   listener: its verdict, with a keyed hash of both greetings and that verdict
 *
 * So a stranger learns nothing that depends on the secret. Numbers on the wire are little-endian, as all hosts are. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { WIRE_VERSION = 1, KEY_BYTES = 16 };

typedef enum {
    VERDICT_GO,
    VERDICT_UNKNOWN, /* no such job or rank is here */
    VERDICT_VERSION,
    VERDICT_SECRET,
    VERDICT_LATER,   /* the two are connected already, or the listener is calling too and has the right of way */
    VERDICT_SHUNNED, /* the listener counts the caller's host as lost */
    VERDICT_JUNK,    /* never sent: the peer is not Tutti */
} verdict;

typedef enum {
    PURPOSE_CONTROL,
    PURPOSE_DATA,
    PURPOSE_CHECK, /* only to learn whether the peer, whose connection was reset, is still there */
} purpose;

typedef struct {
    uint64_t name; /* of an id or a job */
    int32_t from;
    int32_t to;
    uint32_t purpose;
    uint32_t serial; /* which join of an id that serves several */
} intent;

/* The size, and the first three fields, stay the same in every wire version. */
typedef struct {
    char magic[6];
    uint8_t version;
    uint8_t verdict;
    intent intent;
    uint8_t token[32];
} greeting;

/* Starts out as zeros. The caller sets `intent` and `key`; the listener sets `key` once it has heard the intent. */
typedef struct {
    intent intent;
    uint8_t key[KEY_BYTES];
    int step; /* how many greetings have passed */
    greeting openings[2];
} handshake;

enum { HANDSHAKE_CALLED = 1, HANDSHAKE_CHALLENGED, HANDSHAKE_PROVED, HANDSHAKE_DONE };

greeting handshake_say(handshake *h, verdict v);

/* Anything but VERDICT_GO ends the handshake. */
verdict handshake_hear(handshake *h, const greeting *g);
