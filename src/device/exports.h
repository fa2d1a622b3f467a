/* The allocations that this process lets others map. A mapping keeps memory alive, and nobody says when it is freed.
 * So the owner keeps looking, *withdraws* what has gone or has long been unused, and tells with each export. */
#pragma once

#include "memory/device.h"

enum { WITHDRAWALS_TOLD = 8 };

/* Plain bytes. */
typedef struct {
    uint64_t count;
    uint64_t serials[WITHDRAWALS_TOLD]; /* of the latest, each at its number modulo this size */
} withdrawals;

/* Narrows `r` to what the handle covers. */
tutti_status exports_offer(const void *address, region *r, device_handle *handle, withdrawals *so_far);

/* Whether `serial` is, or for all one can tell may be, among those from number `first` on. */
bool withdrawals_include(const withdrawals *w, uint64_t first, uint64_t serial);
