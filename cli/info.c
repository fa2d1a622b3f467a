/* tutti info: what a job would find on this machine. */
#include "binding.h"
#include "command.h"

#include "base/settings.h"
#include "base/text.h"
#include "fold/fold.h"
#include "net/ucx_api.h"
#include "plan/tune.h"

#include <stdlib.h>

static void print_topology(void)
{
    static const struct {
        hwloc_obj_type_t type;
        const char *name;
    } levels[] = {
        {HWLOC_OBJ_PACKAGE, "package"}, {HWLOC_OBJ_NUMANODE, "NUMA node"}, {HWLOC_OBJ_L3CACHE, "L3 cache"},
        {HWLOC_OBJ_CORE, "core"},       {HWLOC_OBJ_PU, "hardware thread"},
    };
    hwloc_topology_t topology = topology_load();
    printf("%-17s", "Topology");
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        int count = hwloc_get_nbobjs_by_type(topology, levels[i].type);
        printf("%s%d %s%s", i ? ", " : "", count, levels[i].name, count == 1 ? "" : "s");
    }
    printf("\n");
    hwloc_topology_destroy(topology);
}

static void print_setting(const setting *s)
{
    char buffer[2048];
    const char *typed = getenv(s->name);
    snprintf(buffer, sizeof buffer, "%s", typed ? typed : "");
    const char *value = text_trim(buffer);
    if (*value)
        printf("  %s=%s\n", s->name, s->kind == SETTING_SECRET ? "(hidden)" : value);
    else
        printf("  %s=%s (%s)\n", s->name, s->fallback, *s->fallback ? "default" : "not set");
    printf("      %s%s%s\n", s->help, s->choices ? ". One of: " : "", s->choices ? s->choices : "");
}

int info_main(int argc, char **argv)
{
    static const struct argp parser = {
        .doc = "Shows the version, instruction set, topology and transports, and every setting with its value. "
               "Secrets stay hidden. Fails if a setting has a bad value.\v"
               "Examples:\n"
               "  tutti info\n"
               "  TUTTI_TIMEOUT=90s tutti info",
    };
    argp_parse(&parser, argc, argv, 0, NULL, NULL);

    settings current;
    must(settings_read(&current));
    must(fold_init((isa_choice)current.isa));
    tune rules;
    must(tune_parse(current.tune, &rules));
    printf("%-17s%s\n", "Version", tutti_version());
    printf("%-17s%s\n", "Instruction set", fold_isa_name());
    print_topology();
    printf("%-17sshm, tcp%s\n", "Transports", ucx_load() == TUTTI_OK ? ", ucx" : " (UCX is not installed)");
    printf("\nSettings\n");
    for (size_t i = 0; i < setting_count; i++)
        print_setting(&setting_table[i]);
    return EXIT_SUCCESS;
}
