/* The id that all ranks make from TUTTI_ROOT and TUTTI_SECRET. Rank 0 is its creator. */
#pragma once

#include "boot/id.h"

/* May block until the root's name is known. */
tutti_status root_make_id(const settings *s, int rank, id_fields *id);
