/* TUTTI_MPI_REPORT: what became of this rank's calls. */
#pragma once

#include "call.h"

void report_count(call_kind kind, call_mode mode, reason why);
void report_print(void);
