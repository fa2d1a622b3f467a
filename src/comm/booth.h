/* How a host's ranks find out whether devices can run a collective by themselves, and meet between its steps.
 *
 * A rank with device buffers puts an offer in its booth before the ledger shows that it has started the call. So a rank
 * that has started with no offer wants the host's algorithm, and says so at no cost of its own. */
#pragma once

#include "comm/task.h"
#include "memory/device.h"

size_t booth_shared_bytes(int local_count);
void booth_destroy(booth *b);

/* Before collective_enter(). Returns whether it has made an offer; if not, the call is to be staged. */
bool booth_offer(task *t, const site *where);

/* Sets `declined`, on all ranks alike, if the call is to be staged after all. */
progress booth_advance(task *t, bool *declined);

/* After the communicator has failed. Nothing touches the call's buffers once its queue has drained. */
void booth_cancel(task *t);

int booth_awaited(const task *t);
