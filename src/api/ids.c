/* Ids, and their text. */
#include "api/check.h"

#include <sodium.h>

static tutti_status create(bool local, tutti_id *id)
{
    settings s;
    TRY(check_given(id, "id"));
    TRY(settings_read(&s));
    if (local)
        s.transport = TRANSPORT_SHM;
    return job_id_create(&s, id);
}

tutti_status tutti_id_create(tutti_id *id)
{
    return create(false, id);
}

tutti_status tutti_id_create_local(tutti_id *id)
{
    return create(true, id);
}

tutti_status tutti_id_to_hex(const tutti_id *id, char hex[TUTTI_ID_HEX_BYTES])
{
    TRY(check_given(id, "id"));
    TRY(check_given(hex, "hex"));
    sodium_bin2hex(hex, TUTTI_ID_HEX_BYTES, (const unsigned char *)id->internal, sizeof id->internal);
    return TUTTI_OK;
}

tutti_status tutti_id_from_hex(const char *hex, tutti_id *id)
{
    TRY(check_given(hex, "hex"));
    TRY(check_given(id, "id"));
    /* Blanks and line breaks come with pasting and with files. The text is a secret, so no message quotes it. */
    tutti_id parsed;
    size_t bytes = 0;
    if (sodium_hex2bin((unsigned char *)parsed.internal, sizeof parsed.internal, hex, strlen(hex), " \t\r\n", &bytes,
                       NULL) != 0 ||
        bytes != sizeof parsed.internal)
        return fail(TUTTI_INVALID_ARGUMENT, "an id is 256 hex digits, but this text of %zu characters is not",
                    strlen(hex));
    *id = parsed;
    return TUTTI_OK;
}
