/* tutti status: where the ranks of a live job are. */
#include "command.h"

#include "boot/inquiry.h"

#include <limits.h>

enum { ANSWER_TIMEOUT_MS = 5000 };

static error_t parse(int key, char *text, struct argp_state *state)
{
    int *pid = state->input;
    if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "name any rank's process, or its launcher, by its PID");
    if (key != ARGP_KEY_ARG || state->arg_num > 0)
        return ARGP_ERR_UNKNOWN;
    *pid = (int)argument_integer(state, "PID", text, 1, INT_MAX);
    return 0;
}

/* Asks `pid` or, since that may be a launcher or a shell, the first of its descendants that answers. */
static bool ask_family(int pid, char **report)
{
    if (inquiry_ask(pid, ANSWER_TIMEOUT_MS, report) == TUTTI_OK)
        return true;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", pid, pid);
    FILE *children = fopen(path, "re");
    bool answered = false;
    char word[16];
    while (children && !answered && fscanf(children, "%15s", word) == 1)
        answered = ask_family((int)strtol(word, NULL, 10), report);
    if (children)
        fclose(children);
    return answered;
}

int status_main(int argc, char **argv)
{
    static const struct argp parser = {
        .parser = parse,
        .args_doc = "PID",
        .doc = "Shows each communicator of a running rank's process: every rank's host, its current call, how long it "
               "has waited and for whom, and the last calls. PID may also be its launcher's. Only the owner may ask.\v"
               "Examples:\n"
               "  tutti status 4121\n"
               "  tutti status $(pgrep -n train)",
    };
    int pid = 0;
    argp_parse(&parser, argc, argv, 0, NULL, &pid);
    char *report;
    if (!ask_family(pid, &report))
        must(inquiry_ask(pid, ANSWER_TIMEOUT_MS, &report));
    fputs(report, stdout);
    free(report);
    return EXIT_SUCCESS;
}
