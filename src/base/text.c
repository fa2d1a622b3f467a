#include "base/text.h"

#include "base/compiler.h"
#include "tutti.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct {
    const char *names; /* each followed by a space */
    double factor;
} unit;

static const char *skip_blanks(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

char *text_trim(char *text)
{
    text += skip_blanks(text) - text;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    if (length >= 2 && (text[0] == '"' || text[0] == '\'') && text[length - 1] == text[0]) {
        text++;
        length -= 2;
    }
    text[length] = '\0';
    return text;
}

static bool is_among(const char *word, size_t length, const char *names)
{
    for (; *names; names = strchr(names, ' ') + 1)
        if (strncasecmp(names, word, length) == 0 && names[length] == ' ')
            return true;
    return false;
}

static bool is_one_of(const char *text, const char *names)
{
    text = skip_blanks(text);
    size_t length = strcspn(text, " \t\r\n");
    return !*skip_blanks(text + length) && is_among(text, length, names);
}

/* Reads a decimal number and its unit, and moves `*cursor` past them. Not strtod(), which follows the locale. */
static bool read_quantity(const char **cursor, const unit *units, long double *value)
{
    const char *c = skip_blanks(*cursor);
    long double number = 0;
    long double scale = 1;
    int digits = 0;
    for (; isdigit((unsigned char)*c); c++, digits++)
        number = number * 10 + (*c - '0');
    if (*c == '.')
        for (c++; isdigit((unsigned char)*c); c++, digits++) {
            number = number * 10 + (*c - '0');
            scale *= 10;
        }
    const char *word = skip_blanks(c);
    size_t length = 0;
    while (isalpha((unsigned char)word[length]))
        length++;
    for (; digits && units->names; units++)
        if (is_among(word, length, units->names)) {
            *value = number * units->factor / scale;
            *cursor = skip_blanks(word + length);
            return length || !**cursor;
        }
    return false;
}

bool text_to_integer(const char *text, int64_t least, int64_t most, int64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return end != text && !errno && !*skip_blanks(end) && *value >= least && *value <= most;
}

bool text_to_bytes(const char *text, size_t *bytes)
{
    static const unit units[] = {{" b byte bytes ", 1},    {"k kb ki kib ", 0x1p10}, {"m mb mi mib ", 0x1p20},
                                 {"g gb gi gib ", 0x1p30}, {"t tb ti tib ", 0x1p40}, {NULL, 0}};
    long double value;
    if (!read_quantity(&text, units, &value) || *text || !(value < 0x1p63))
        return false;
    *bytes = (size_t)value;
    return true;
}

bool text_to_duration(const char *text, int64_t *ms)
{
    static const unit units[] = {{"ms msec millisecond milliseconds ", 1},
                                 {" s sec secs second seconds ", 1e3},
                                 {"m min mins minute minutes ", 60e3},
                                 {"h hr hrs hour hours ", 3600e3},
                                 {"d day days ", 86400e3},
                                 {NULL, 0}};
    if (is_one_of(text, "none never off inf infinite forever -1 ")) {
        *ms = TUTTI_FOREVER;
        return true;
    }
    long double total = 0;
    do {
        long double part;
        if (!read_quantity(&text, units, &part))
            return false;
        total += part;
    } while (*text);
    if (!(total < 0x1p62))
        return false;
    *ms = (int64_t)total;
    return true;
}

bool text_to_switch(const char *text, bool *on)
{
    *on = is_one_of(text, "1 on yes y true ");
    return *on || is_one_of(text, "0 off no n false ");
}

static int plain(char c)
{
    return c == '-' ? '_' : tolower((unsigned char)c);
}

bool text_same_name(const char *a, const char *b)
{
    for (; *a && plain(*a) == plain(*b); a++)
        b++;
    return !*a && !*b;
}

int text_distance(const char *a, const char *b)
{
    size_t row[64];
    size_t length = strnlen(b, COUNT_OF(row) - 1);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (plain(*a) != plain(b[j - 1]));
            diagonal = row[j];
            row[j] = size_min(replaced, size_min(row[j], row[j - 1]) + 1);
        }
    }
    return (int)row[length];
}
