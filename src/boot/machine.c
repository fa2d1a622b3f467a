#include "boot/machine.h"

#include "base/compiler.h"
#include "boot/derive.h"

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Gives an empty text for a file that cannot be read. */
static char *read_text(const char *folder, const char *name, char *text, size_t capacity)
{
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t bytes = fd < 0 ? 0 : read(fd, text, capacity - 1);
    text[bytes < 0 ? 0 : bytes] = '\0';
    if (fd >= 0)
        close(fd);
    return text;
}

void machine_name(char name[HOST_NAME_BYTES])
{
    memset(name, 0, HOST_NAME_BYTES);
    gethostname(name, HOST_NAME_BYTES - 1);
}

uint64_t machine_kernel(void)
{
    char text[64];
    read_text("/proc/sys/kernel/random", "boot_id", text, sizeof text);
    return *text ? derive_word("kernel", text, strlen(text)) : 0;
}

uint64_t machine_network(void)
{
    struct stat space;
    uint64_t kernel = machine_kernel();
    return kernel && stat("/proc/thread-self/ns/net", &space) == 0 ? kernel ^ space.st_ino : 0;
}

int machine_link_speed(const char *interface)
{
    char folder[PATH_MAX];
    char text[32];
    snprintf(folder, sizeof folder, "/sys/class/net/%s/device", interface);
    bool is_hardware = access(folder, F_OK) == 0;
    *strrchr(folder, '/') = '\0';
    /* A bond is as good as its hardware, whereas bridges and veth pairs make their speed up. */
    if (!is_hardware && !*read_text(folder, "bonding/mode", text, sizeof text))
        return 0;
    long speed = strtol(read_text(folder, "speed", text, sizeof text), NULL, 10);
    return speed > 0 && speed < INT32_MAX ? (int)speed : 1;
}

static uint32_t quota_of(const char *folder)
{
    char text[64];
    char *rest;
    long long quota = strtoll(read_text(folder, "cpu.max", text, sizeof text), &rest, 10);
    long long period = strtoll(rest, NULL, 10);
    if (!*text) {
        quota = strtoll(read_text(folder, "cpu.cfs_quota_us", text, sizeof text), NULL, 10);
        period = strtoll(read_text(folder, "cpu.cfs_period_us", text, sizeof text), NULL, 10);
    }
    return quota > 0 && period > 0 ? (uint32_t)size_clamp((size_t)(quota * 1000 / period), 1, UINT32_MAX) : 0;
}

/* Climbs from the group at `path` to the root of the hierarchy at `mount`, which is all that a container sees. */
static void tighten(const char *mount, const char *path, uint32_t *least, uint64_t *group)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s", mount, path);
    for (; strlen(folder) >= strlen(mount); *strrchr(folder, '/') = '\0') {
        uint32_t quota = quota_of(folder);
        struct stat found;
        if (quota && (!*least || quota <= *least) && stat(folder, &found) == 0) {
            *least = quota;
            *group = found.st_ino;
        }
    }
}

uint32_t machine_quota(uint64_t *group)
{
    char text[4096];
    uint32_t least = 0;
    *group = 0;
    for (char *rest = read_text("/proc/self", "cgroup", text, sizeof text); rest;) {
        char *path = strsep(&rest, "\n");
        strsep(&path, ":");
        char *controllers = strsep(&path, ":");
        if (path && !*controllers)
            tighten("/sys/fs/cgroup", path, &least, group);
        while (path && controllers)
            if (strcmp(strsep(&controllers, ","), "cpu") == 0)
                tighten("/sys/fs/cgroup/cpu", path, &least, group);
    }
    return least;
}
