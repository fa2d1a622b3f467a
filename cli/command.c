#include "command.h"

#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

void say(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, text);
}

void must(tutti_status status)
{
    if (status != TUTTI_OK)
        die("%s", tutti_last_error());
}

void *must_allocate(size_t count, size_t each_bytes)
{
    void *memory = calloc(size_max(count, 1), each_bytes);
    if (!memory)
        die("out of memory for %zu x %zu bytes", count, each_bytes);
    return memory;
}

int64_t argument_integer(const struct argp_state *state, const char *flag, const char *text, int64_t least,
                         int64_t most)
{
    int64_t value = 0;
    if (!text_to_integer(text, least, most, &value))
        argp_error(state, "%s \"%s\": expected a whole number from %" PRId64 " to %" PRId64, flag, text, least, most);
    return value;
}

size_t argument_bytes(const struct argp_state *state, const char *flag, const char *text)
{
    size_t bytes = 0;
    if (!text_to_bytes(text, &bytes))
        argp_error(state, "%s \"%s\": expected a size such as 8, 64k or 1.5M", flag, text);
    return bytes;
}

int argument_choice(const struct argp_state *state, const char *flag, const char *text, int count,
                    const char *(*name_of)(int index))
{
    char names[512] = "";
    const char *nearest = NULL;
    for (int index = 0; index < count; index++) {
        const char *name = name_of(index);
        if (!name)
            continue;
        if (text_same_name(text, name))
            return index;
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "", name);
        if (!nearest || text_distance(text, name) < text_distance(text, nearest))
            nearest = name;
    }
    argp_error(state, "%s \"%s\": expected one of %s; did you mean %s?", flag, text, names, nearest);
    return 0;
}

const char *argument_type_name(int index)
{
    return tutti_type_name((tutti_type)index);
}

tutti_type argument_type(const struct argp_state *state, const char *flag, const char *text)
{
    return (tutti_type)argument_choice(state, flag, text, TUTTI_OPAQUE, argument_type_name);
}

tutti_op argument_op(const struct argp_state *state, const char *flag, const char *text)
{
    return argument_choice(state, flag, text, TUTTI_OP_COUNT, tutti_op_name);
}
