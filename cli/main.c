/* The `tutti` command: finds the command by its name and hands it the rest of the line. */
#include "command.h"

#include <errno.h>
#include <stdlib.h>

static const struct {
    const char *name;
    int (*main)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"run", run_main, "Start the ranks of a program on this host"},
    {"mpi", mpi_main, "Run an MPI program with its collectives on Tutti"},
    {"bench", bench_main, "Time collectives and check their results"},
    {"plan", plan_main, "Explain how a call would run between hosts"},
    {"status", status_main, "Show where the ranks of a running job are"},
    {"info", info_main, "Show the version, this machine and every setting"},
};

static const char *command_name(int index)
{
    return commands[index].name;
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    if (key == ARGP_KEY_NO_ARGS)
        argp_state_help(state, stderr, ARGP_HELP_STD_HELP | ARGP_HELP_EXIT_ERR);
    if (key == 'V') {
        printf("tutti %s\n", tutti_version());
        exit(EXIT_SUCCESS);
    }
    if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;

    int index = argument_choice(state, "command", text, COUNT_OF(commands), command_name);
    static char name[32];
    snprintf(name, sizeof name, "tutti %s", commands[index].name);
    int first = state->next - 1;
    state->argv[first] = program_invocation_short_name = name;
    int status = commands[index].main(state->argc - first, state->argv + first);
    if (fflush(stdout) != 0)
        die("cannot write the output: %m");
    exit(status);
}

int main(int argc, char **argv)
{
    struct argp_option options[COUNT_OF(commands) + 4] = {
        {.doc = "Options:", .group = -1},
        {.name = "version", .key = 'V', .doc = "Print the version", .group = -1},
        {.doc = "Commands:", .group = 1},
    };
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        options[i + 3] = (struct argp_option){
            .name = commands[i].name, .flags = OPTION_DOC | OPTION_NO_USAGE, .doc = commands[i].summary};
    const struct argp parser = {
        .options = options,
        .parser = parse,
        .args_doc = "COMMAND [ARGUMENT...]",
        .doc = "Tutti: collective communication between threads, processes and hosts.\v"
               "Examples:\n"
               "  tutti run -n 4 ./program\n"
               "  tutti bench allreduce -n 2\n"
               "  tutti bench --help",
    };
    argp_err_exit_status = EXIT_USAGE;
    return argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, NULL) ? EXIT_USAGE : EXIT_SUCCESS;
}
