/* tutti run: a launcher for one host. */
#include "command.h"
#include "launch.h"

#include "base/text.h"

enum { KEY_NO_BIND = 256, KEY_SHOW_BINDING, KEY_GRACE };

static const struct argp_option flags[] = {
    {"ranks", 'n', "N", 0, "The number of ranks", 0},
    {"tag", 't', NULL, 0, "Begin each line of output with its rank", 0},
    {"keep-going", 'k', NULL, 0, "Let the other ranks run on when one fails, so that they can shrink", 0},
    {"grace", KEY_GRACE, "TIME", 0, "From SIGTERM to SIGKILL when the job is stopped (3s)", 0},
    {"no-bind", KEY_NO_BIND, NULL, 0, "Leave the ranks unbound", 0},
    {"show-binding", KEY_SHOW_BINDING, NULL, 0, "Print each rank's CPUs", 0},
    {0},
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    launch_options *options = state->input;
    switch (key) {
    case 'n':
        /* Hands know mpirun's "-np 4". */
        if (text[0] == 'p' && !text[1] && state->next < state->argc)
            text = state->argv[state->next++];
        options->size = (int)argument_integer(state, "-n", text, 1, LAUNCH_MOST_RANKS);
        break;
    case 't':
        options->tag = true;
        break;
    case 'k':
        options->keep_going = true;
        break;
    case KEY_GRACE:
        if (!text_to_duration(text, &options->grace_ms))
            argp_error(state, "--grace \"%s\": expected a duration such as 500ms or 1m", text);
        break;
    case KEY_NO_BIND:
        options->unbound = true;
        break;
    case KEY_SHOW_BINDING:
        options->show_binding = true;
        break;
    case ARGP_KEY_ARGS:
        options->argv = state->argv + state->next;
        break;
    case ARGP_KEY_SUCCESS:
        if (!options->size || !options->argv)
            argp_error(state, "expected -n with the number of ranks, and then a program");
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

int run_main(int argc, char **argv)
{
    static const struct argp parser = {
        .options = flags,
        .parser = parse,
        .args_doc = "-n N PROGRAM [ARGUMENT...]",
        .doc = "Starts N ranks of a program on this host, where tutti_comm_from_env() joins them. Each gets an equal "
               "share of the cores if they fit, and rank 0 gets the standard input. Signals are passed on. The first "
               "rank that fails stops the job and gives it its status. No process is left behind.\v"
               "Examples:\n"
               "  tutti run -n 4 ./train --epochs 3\n"
               "  tutti run -n 8 --tag python3 script.py\n"
               "  tutti run -n 4 --keep-going ./survivor\n"
               "  taskset -c 0-15 tutti run -n 4 --show-binding ./train",
    };
    launch_options options = {.grace_ms = LAUNCH_GRACE_MS};
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &options);
    return launch(&options);
}
