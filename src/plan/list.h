/* Arrays that grow, and keep their memory when they are emptied. One that could not grow drops items and says so. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define LIST(type)                                                                                                     \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        size_t count;                                                                                                  \
        size_t room;                                                                                                   \
        bool failed;                                                                                                   \
    }

/* Whether the list has, or could get, room for `wanted` items. */
#define LIST_RESERVE(list, wanted)                                                                                     \
    ((wanted) <= (list).room || list_grow(&(list).items, sizeof *(list).items, wanted, &(list).room, &(list).failed))

#define LIST_ADD(list, ...)                                                                                            \
    (LIST_RESERVE(list, (list).count + 1) ? (void)((list).items[(list).count++] = __VA_ARGS__) : (void)0)

#define LIST_CLEAR(list) ((list).count = 0, (list).failed = false)

bool list_grow(void *items_address, size_t item_bytes, size_t wanted, size_t *room, bool *failed);
