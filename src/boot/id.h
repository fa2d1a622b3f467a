/* What a tutti_id holds. */
#pragma once

#include "boot/address.h"
#include "boot/handshake.h"

enum {
    ID_FIXED = 1,  /* made from TUTTI_ROOT: its creator may start after the ranks */
    ID_NO_TCP = 2, /* its key is no secret, so only the Unix user protects the job */
};

typedef struct {
    char magic[2];
    uint8_t version;
    uint8_t flags;
    uint32_t serial; /* 0, or which of a launcher's joins this is */
    uint64_t door;   /* the creator's Unix door */
    uint8_t key[KEY_BYTES];
    address_list addresses;
} id_fields;

id_fields id_blank(void);
tutti_status id_unpack(const tutti_id *id, id_fields *out);
tutti_id id_pack(const id_fields *fields);

/* What callers ask the creator for. It is no secret. */
uint64_t id_name(const id_fields *id);
