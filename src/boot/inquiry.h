/* How another process of the same user asks this one for a report. Any thread may call these. */
#pragma once

#include "tutti.h"

/* Listens under a name made from the pid, once per process. `asked` runs on the service thread with no lock held,
 * and must not block. It sees to it that inquiry_answer() follows within a few seconds. */
tutti_status inquiry_listen(void (*asked)(uint64_t token));

/* Copies `text`. An answer that comes too late is dropped. */
void inquiry_answer(uint64_t token, const char *text);

/* Blocks for at most `timeout_ms`. The caller frees `text`. */
tutti_status inquiry_ask(int pid, int timeout_ms, char **text);
