/* What the ways of meeting under a launcher share. */
#pragma once

#include "base/settings.h"

/* How long waiting for a launcher or for a name may take, or TUTTI_FOREVER. */
static inline int64_t launcher_limit_ms(const settings *s)
{
    return (uint64_t)s->join_timeout_ms < (uint64_t)s->timeout_ms ? s->join_timeout_ms : s->timeout_ms;
}
