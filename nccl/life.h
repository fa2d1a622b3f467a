/* Asking and ending communicators. The caller has entered `comm`. */
#pragma once

#include "batch.h"

/* Waits for a communicator that is being made, and fails if it has no core. */
ncclResult_t life_await_core(const char *function, ncclComm_t comm);

/* Turns later calls away and waits for the running ones; with `interrupt`, after failing them on every rank. */
ncclResult_t life_revoke(const char *function, ncclComm_t comm, bool interrupt);
