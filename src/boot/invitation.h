/* An id, as its creator keeps it. */
#pragma once

#include "boot/id.h"

/* Waits for ranks under an id that they all make from TUTTI_ROOT, unless this process does so already. */
tutti_status invitation_open_fixed(const id_fields *id, const settings *s);
