/* A handshake through a wire that changes bytes, between ends whose keys may differ. It must finish exactly when
 * nothing was changed and the keys are the same. Then any bytes as an id. */
#include "boot/id.h"
#include "input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    input in = {data, bytes};
    handshake ends[2] = {{.intent = {1, 2, 3, PURPOSE_DATA, 4}}};
    damage(&in, ends[1].key, KEY_BYTES);
    bool is_clean = memcmp(ends[0].key, ends[1].key, KEY_BYTES) == 0;
    verdict v = VERDICT_GO;
    for (int step = 0; step < HANDSHAKE_DONE && v == VERDICT_GO; step++) {
        greeting said = handshake_say(&ends[step % 2], VERDICT_GO);
        greeting heard = said;
        damage(&in, &heard, sizeof heard);
        is_clean &= memcmp(&said, &heard, sizeof said) == 0;
        v = handshake_hear(&ends[1 - step % 2], &heard);
        REQUIRE(v != VERDICT_GO || step < HANDSHAKE_CHALLENGED || is_clean);
    }
    REQUIRE(v == VERDICT_GO || !is_clean);

    id_fields fields;
    address places[ADDRESS_LIST_MOST];
    char text[ADDRESS_TEXT_BYTES];
    take(&in, &fields, sizeof fields);
    for (int i = address_list_unpack(&fields.addresses, places); i-- > 0;) {
        REQUIRE(strchr(address_text(&places[i], text), ':'));
        address_list_add(&fields.addresses, &places[i].any);
    }
    return 0;
}
