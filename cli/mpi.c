/* tutti mpi: becomes an MPI program, with the library for its MPI preloaded. */
#include "command.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct {
    const char *name;
    const char *libraries[3]; /* the starts of their names */
    const char *variable;     /* that its own launcher sets */
} abis[] = {
    {"openmpi", {"libmpi.so.40"}, "OMPI_COMM_WORLD_SIZE"},
    {"mpich", {"libmpi.so.12", "libmpich.so.12", "libmpich.so.0"}, "MPI_LOCALNRANKS"},
};

enum { UNKNOWN = -1, ABI_KEY = 256, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

typedef struct {
    int abi;
    char **program;
} choices;

static const char *abi_name(int index)
{
    return abis[index].name;
}

static int abi_of_library(const char *line)
{
    line += strspn(line, " \t");
    for (size_t abi = 0; abi < COUNT_OF(abis); abi++)
        for (size_t i = 0; i < COUNT_OF(abis->libraries) && abis[abi].libraries[i]; i++)
            if (strncmp(line, abis[abi].libraries[i], strlen(abis[abi].libraries[i])) == 0)
                return (int)abi;
    return UNKNOWN;
}

/* Asks ldd, which also lists what the program's libraries need. */
static int abi_of_program(char *program)
{
    char *command[] = {"sh", "-c", "ldd -- \"$(command -v -- \"$0\")\" 2>/dev/null", program, NULL};
    int ends[2];
    pid_t child;
    posix_spawn_file_actions_t actions;
    if (pipe(ends) || posix_spawn_file_actions_init(&actions) ||
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO) ||
        (errno = posix_spawn(&child, "/bin/sh", &actions, NULL, command, environ)))
        die("cannot run ldd: %m; name the program's MPI with --abi");
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    FILE *listing = fdopen(ends[0], "r");
    if (!listing)
        die("cannot read from ldd: %m");
    int abi = UNKNOWN;
    for (char line[512]; fgets(line, sizeof line, listing);)
        abi = abi == UNKNOWN ? abi_of_library(line) : abi;
    fclose(listing);
    waitpid(child, NULL, 0);
    return abi;
}

/* An MPI's own launcher starts only its own programs, and asking it costs no process. */
static int detect_abi(char *program)
{
    for (size_t abi = 0; abi < COUNT_OF(abis); abi++)
        if (getenv(abis[abi].variable))
            return (int)abi;
    return abi_of_program(program);
}

static char *library_for(const char *abi)
{
    char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        die("cannot find this program's own folder: %m");
    *strrchr(self, '/') = '\0';
    char file[64];
    snprintf(file, sizeof file, "{lib,lib64,lib/*}/libtutti-mpi-%s.so", abi);
    /* The prefix is text, and only the rest a pattern. */
    char pattern[2 * PATH_MAX + 2 * sizeof file];
    char *end = pattern;
    for (const char *c = self; *c; *end++ = *c++)
        if (strchr("\\*?[{", *c))
            *end++ = '\\';
    snprintf(end, 2 * sizeof file, "/../%s", file);
    glob_t matches;
    char *found = glob(pattern, GLOB_BRACE, NULL, &matches) == 0 ? realpath(matches.gl_pathv[0], NULL) : NULL;
    if (!found)
        die("there is no %s/../lib/libtutti-mpi-%s.so: build Tutti with that MPI's mpicc on PATH", self, abi);
    if (strpbrk(found, " :"))
        die("LD_PRELOAD cannot hold a path with a space or a colon: %s", found);
    globfree(&matches);
    free(self);
    return found;
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    choices *chosen = state->input;
    if (key == ABI_KEY) {
        chosen->abi = argument_choice(state, "--abi", text, COUNT_OF(abis), abi_name);
    } else if (key == ARGP_KEY_ARG) {
        chosen->program = state->argv + state->next - 1;
        state->next = state->argc;
    } else if (key == ARGP_KEY_NO_ARGS) {
        argp_error(state, "name the program to run");
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

int mpi_main(int argc, char **argv)
{
    static const struct argp_option options[] = {
        {"abi", ABI_KEY, "NAME", 0,
         "The program's MPI: openmpi, or mpich (also for Intel MPI). Found by itself from "
         "the launcher, or else from the program's libraries",
         0},
        {0},
    };
    static const struct argp parser = {
        .options = options,
        .parser = parse,
        .args_doc = "PROGRAM [ARGUMENT...]",
        .doc = "Runs one rank of an unchanged MPI program with its collectives on Tutti. Everything else stays with "
               "its MPI. Put it between the launcher and the program, for all ranks.\v"
               "Examples:\n"
               "  mpirun -n 4 tutti mpi ./app\n"
               "  TUTTI_MPI_REPORT=1 mpirun -n 4 tutti mpi python3 script.py\n"
               "  srun -n 4 tutti mpi --abi mpich python3 script.py",
    };
    choices chosen = {.abi = UNKNOWN};
    if (argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &chosen) || !chosen.program)
        return EXIT_USAGE;
    char *program = chosen.program[0];
    if (chosen.abi == UNKNOWN && (chosen.abi = detect_abi(program)) == UNKNOWN)
        die("cannot tell which MPI \"%s\" uses: name it with --abi openmpi or --abi mpich", program);

    /* Last, so that a sanitizer's runtime stays first. */
    const char *others = getenv("LD_PRELOAD");
    char *library = library_for(abis[chosen.abi].name);
    char *preload;
    if (asprintf(&preload, "%s%s%s", others ? others : "", others ? ":" : "", library) < 0 ||
        setenv("LD_PRELOAD", preload, true))
        die("out of memory");
    free(library);
    free(preload);
    execvp(program, chosen.program);
    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    say("cannot run \"%s\": %m", program);
    return status;
}
