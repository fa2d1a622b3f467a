/* What the examples do about an error that they do not expect. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <tutti.h>

static inline void must(tutti_status status)
{
    if (status != TUTTI_OK) {
        fprintf(stderr, "%s\n", tutti_last_error());
        exit(EXIT_FAILURE);
    }
}
