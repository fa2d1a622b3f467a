/* What the system knows of a process. */
#pragma once

#include "support/check.h"

/* Neither stopped nor ended. */
bool process_is_running(int pid);

/* Puts back the handlers that the program started with, in place of cmocka's. */
void process_restore_signals(void);

/* This process's descriptors and mappings whose target holds `text`, such as "socket:" or "memfd:". */
int process_descriptors(const char *text);
int process_mappings(const char *text);
int process_threads(void);

/* The memory behind the library's shared files that this process holds open. */
size_t process_shared_bytes(void);
size_t process_resident_bytes(void);
int64_t process_cpu_us(void);

/* Waits for the library to give back all shared memory and sockets, and fails if it does not. It keeps one socket for
 * `tutti status`, and up to three for as long as an id that the process made is unused. */
void process_check_released(bool has_unused_id);

/* Diverts standard error until the end, which returns what was written. Free that. */
void process_capture_start(void);
char *process_capture_end(void);
