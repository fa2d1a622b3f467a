/* What the kernel says of this machine. A fact that it withholds is 0. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { HOST_NAME_BYTES = 72 };

void machine_name(char name[HOST_NAME_BYTES]);

/* The same for all processes under one running kernel. */
uint64_t machine_kernel(void);

/* The same for all processes in one network namespace. */
uint64_t machine_network(void);

/* In Mbit/s, for hardware only. */
int machine_link_speed(const char *interface);

/* The tightest CPU quota on this process in thousandths of a core, and the control group that sets it. */
uint32_t machine_quota(uint64_t *group);
