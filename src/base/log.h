/* Lines on standard error. */
#pragma once

#include "base/compiler.h"

/* Writes "tutti: ...\n" in one piece, with control characters made visible. Explanations go here only where
 * `settings.log` is on. */
COLD PRINTF(1) void log_line(const char *format, ...);
