/* Lines on standard error. */
#pragma once

#include "base/compiler.h"

/* Users' text with its control characters replaced, so that it cannot steer a terminal or forge a line. */
typedef struct {
    char text[1024];
} printable_text;
printable_text printable(const char *text);

/* Writes "tutti: ...\n" in one piece, made printable. Explanations go here only where
 * `settings.log` is on. */
COLD PRINTF(1) void log_line(const char *format, ...);
