#include "plan/list.h"

#include "base/compiler.h"

#include <stdlib.h>
#include <string.h>

bool list_grow(void *items_address, size_t item_bytes, size_t wanted, size_t *room, bool *failed)
{
    void *items;
    memcpy((void *)&items, items_address, sizeof items);
    wanted = size_max(wanted, *room + *room / 2 + 4);
    items = reallocarray(items, wanted, item_bytes);
    if (!items) {
        *failed = true;
        return false;
    }
    memcpy(items_address, (const void *)&items, sizeof items);
    *room = wanted;
    return true;
}
