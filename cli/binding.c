#include "binding.h"

#include "command.h"

struct binding {
    hwloc_topology_t topology;
    hwloc_obj_type_t unit;
    int share;
    hwloc_cpuset_t cpus; /* scratch */
};

hwloc_topology_t topology_load(void)
{
    hwloc_topology_t topology = NULL;
    hwloc_cpuset_t allowed = hwloc_bitmap_alloc();
    if (!allowed || hwloc_topology_init(&topology) || hwloc_topology_load(topology) ||
        hwloc_get_cpubind(topology, allowed, HWLOC_CPUBIND_THREAD) ||
        hwloc_topology_restrict(topology, allowed, HWLOC_RESTRICT_FLAG_REMOVE_CPULESS))
        die("cannot read this machine's topology: %m");
    hwloc_bitmap_free(allowed);
    return topology;
}

binding *binding_create(int size)
{
    binding *b = must_allocate(1, sizeof *b);
    b->topology = topology_load();
    b->cpus = hwloc_bitmap_alloc();
    b->unit = hwloc_get_nbobjs_by_type(b->topology, HWLOC_OBJ_CORE) >= size ? HWLOC_OBJ_CORE : HWLOC_OBJ_PU;
    b->share = hwloc_get_nbobjs_by_type(b->topology, b->unit) / size;
    if (b->share && b->cpus)
        return b;
    binding_destroy(b);
    return NULL;
}

void binding_destroy(binding *b)
{
    if (!b)
        return;
    hwloc_bitmap_free(b->cpus);
    hwloc_topology_destroy(b->topology);
    free(b);
}

static hwloc_const_cpuset_t cpus_of(const binding *b, int rank)
{
    hwloc_bitmap_zero(b->cpus);
    for (int i = rank * b->share; i < (rank + 1) * b->share; i++)
        hwloc_bitmap_or(b->cpus, b->cpus, hwloc_get_obj_by_type(b->topology, b->unit, (unsigned)i)->cpuset);
    return b->cpus;
}

bool binding_apply(const binding *b, int rank)
{
    return !b || hwloc_set_cpubind(b->topology, cpus_of(b, rank), HWLOC_CPUBIND_THREAD) == 0;
}

void binding_show(const binding *b, int rank)
{
    char list[512] = "";
    if (b)
        hwloc_bitmap_list_snprintf(list, sizeof list, cpus_of(b, rank));
    say("rank %d is %s%s", rank, b ? "bound to CPUs " : "not bound", list);
}
