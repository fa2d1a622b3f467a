/* The TUTTI_* environment variables. One table feeds the parser, `tutti info` and the docs. */
#pragma once

#include "tutti.h"

typedef enum { TRANSPORT_AUTO, TRANSPORT_SHM, TRANSPORT_TCP, TRANSPORT_UCX } transport_choice;
typedef enum { ISA_AUTO, ISA_PORTABLE, ISA_AVX2, ISA_AVX512, ISA_NEON } isa_choice;

/* A text that is not set is empty, a number -1, and a duration of "none" TUTTI_FOREVER. */
typedef struct {
    int64_t timeout_ms;
    int64_t join_timeout_ms;
    int64_t warn_after_ms;
    int64_t host_timeout_ms;
    int transport; /* a transport_choice */
    int isa;       /* an isa_choice */
    bool cuda_direct;
    bool log;
    int ports[2]; /* first and last; both 0 for any */
    char interface[256];
    char tune[1024];
    char trace[1024];
    int rank;
    int size;
    char root[320];
    char secret[512];
    char id[320];
    /* The MPI layer reads these itself. Here they are checked and shown. */
    bool mpi_report;
    bool mpi_network;
    bool mpi_host_buffers;
    char mpi_off[1024];
} settings;

typedef enum {
    SETTING_DURATION,
    SETTING_CHOICE,
    SETTING_SWITCH,
    SETTING_NUMBER,
    SETTING_PORTS,
    SETTING_TEXT,
    SETTING_SECRET, /* a text that is never shown */
} setting_kind;

typedef struct {
    const char *name;
    setting_kind kind;
    size_t offset; /* of its field */
    size_t bytes;
    const char *fallback; /* as it would be typed; empty for "not set" */
    const char *choices;  /* "a, b, c", in the order of the field's enum */
    const char *help;
} setting;

extern const setting setting_table[];
extern const size_t setting_count;

/* Reads the environment as it is now. A bad value is an error; an unknown TUTTI_* name gets a warning, once. */
tutti_status settings_read(settings *out);
