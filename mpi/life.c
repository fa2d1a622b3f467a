/* The layer's start, in MPI_Init, and its end, in MPI_Finalize. */
#include "comms.h"
#include "report.h"
#include "requests.h"
#include "settings.h"

/* MPI_Finalize first deletes the attributes of MPI_COMM_SELF, the oldest last. So this runs after the program's own
 * callbacks, which may still make collective calls, and while MPI still works. */
static int finish(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    settings.refusal = NOT_STARTED;
    requests_close();
    teams_close();
    comms_close();
    native.Comm_free(&native.silent);
    if (settings.report)
        report_print();
    return MPI_SUCCESS;
}

static int start(int code)
{
    static atomic_flag started = ATOMIC_FLAG_INIT;
    if (code != MPI_SUCCESS || atomic_flag_test_and_set(&started))
        return code;
    native.Comm_dup(MPI_COMM_WORLD, &native.silent);
    native.Comm_set_errhandler(native.silent, MPI_ERRORS_RETURN);
    types_open();
    teams_open();
    comms_open();
    requests_open();
    settings_agree();

    int keyval;
    native.Comm_create_keyval(comm_copy_nothing, finish, &keyval, NULL);
    native.Comm_set_attr(MPI_COMM_SELF, keyval, NULL);
    native.Comm_free_keyval(&keyval);
    team *world;
    if (settings.refusal == HANDLED)
        comm_find_team(MPI_COMM_WORLD, true, &world);
    return MPI_SUCCESS;
}

static int init(int *argc, char ***argv)
{
    native_bind();
    return start(native.Init(argc, argv));
}
EXPORT_BOTH(Init, init);

static int init_thread(int *argc, char ***argv, int required, int *provided)
{
    native_bind();
    return start(native.Init_thread(argc, argv, required, provided));
}
EXPORT_BOTH(Init_thread, init_thread);
