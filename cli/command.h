/* A command is one file with one function, and one row in main.c. It parses its arguments with argp, whose `doc`
 * says what the command does and, after a '\v', gives examples. */
#pragma once

#include "base/compiler.h"
#include "tutti.h"

#include <argp.h>
#include <stdlib.h>

enum { EXIT_USAGE = 2 };

/* argv[0] is "tutti NAME". Each returns the exit status. */
int run_main(int argc, char **argv);
int mpi_main(int argc, char **argv);
int bench_main(int argc, char **argv);
int plan_main(int argc, char **argv);
int status_main(int argc, char **argv);
int info_main(int argc, char **argv);

/* These print "tutti NAME: ..." to standard error. die() then exits with a failure. */
PRINTF(1) void say(const char *format, ...);
#define die(...) (say(__VA_ARGS__), exit(EXIT_FAILURE))

/* Dies with the library's last error unless `status` is TUTTI_OK. */
void must(tutti_status status);

/* Zeroed memory, or death. */
void *must_allocate(size_t count, size_t each_bytes);

/* Each of these reads the value of `flag`, or exits with EXIT_USAGE and says what it expected. */
int64_t argument_integer(const struct argp_state *state, const char *flag, const char *text, int64_t least,
                         int64_t most);
size_t argument_bytes(const struct argp_state *state, const char *flag, const char *text);

/* The index below `count` whose name is `text`, ignoring case and '-' against '_'. Null names are skipped.
 * Shell completion reads the names from its refusal. */
int argument_choice(const struct argp_state *state, const char *flag, const char *text, int count,
                    const char *(*name_of)(int index));
const char *argument_type_name(int index);
tutti_type argument_type(const struct argp_state *state, const char *flag, const char *text);
tutti_op argument_op(const struct argp_state *state, const char *flag, const char *text);
