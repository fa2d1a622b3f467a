#include "boot/id.h"

#include "base/failure.h"
#include "boot/derive.h"

_Static_assert(sizeof(id_fields) == sizeof(tutti_id), "an id has no spare bytes");

id_fields id_blank(void)
{
    return (id_fields){.magic = {'T', 't'}, .version = WIRE_VERSION};
}

tutti_status id_unpack(const tutti_id *id, id_fields *out)
{
    memcpy(out, id, sizeof *out);
    id_fields blank = id_blank();
    if (memcmp(out->magic, blank.magic, sizeof blank.magic) != 0)
        return fail(TUTTI_INVALID_ARGUMENT, "the id did not come from tutti_id_create(), or was damaged on its way");
    if (out->version != WIRE_VERSION)
        return fail(TUTTI_MISMATCH,
                    "the id's creator speaks wire version %d, but this process %d; install one version of Tutti",
                    out->version, WIRE_VERSION);
    return TUTTI_OK;
}

tutti_id id_pack(const id_fields *fields)
{
    tutti_id id;
    memcpy(&id, fields, sizeof id);
    return id;
}

uint64_t id_name(const id_fields *id)
{
    /* A key that a person chose could be guessed from its digest. */
    return id->flags & ID_FIXED ? id->addresses.port : derive_word("id name", id->key, sizeof id->key);
}
