/* What `tutti status` shows: every communicator of this process, and where each of its ranks is. */
#pragma once

#include "comm/endpoint.h"

/* An endpoint is reported from one of these to the other. */
void report_include(endpoint *e);
void report_exclude(endpoint *e);
