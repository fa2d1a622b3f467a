/* Values as people type them. Parsers ignore case and surrounding blanks, and return false without a failure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Cuts blanks, and one pair of quotes, from both ends of `text`, in place. */
char *text_trim(char *text);

bool text_to_integer(const char *text, int64_t least, int64_t most, int64_t *value);

/* "4096", "64k", "1.5 MiB", "2GB": all units are powers of 1024. */
bool text_to_bytes(const char *text, size_t *bytes);

/* "30s", "1.5 min", "1h30m", "250ms", bare seconds, or "none" for TUTTI_FOREVER. */
bool text_to_duration(const char *text, int64_t *ms);

/* "1", "on", "yes", "true" and their opposites. */
bool text_to_switch(const char *text, bool *on);

/* Whether two names are the same but for case and for '-' against '_'. */
bool text_same_name(const char *a, const char *b);

/* The edits that turn one name into the other, for suggesting the nearest right one. */
int text_distance(const char *a, const char *b);
