#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

printable_text printable(const char *text)
{
    printable_text safe;
    snprintf(safe.text, sizeof safe.text, "%s", text);
    for (char *c = safe.text; *c; c++)
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = '?';
    return safe;
}

void log_line(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "tutti: %s\n", printable(text).text);
}
