/* The process's one thread that advances the lanes which no caller is driving. */
#pragma once

#include "comm/comm.h"

/* Makes sure that the thread runs and knows of `comm`. */
tutti_status background_adopt(tutti_comm *comm);
void background_forget(tutti_comm *comm);

/* A caller is leaving tasks behind. Without `urgent` this costs no system call in a busy program, and the thread comes
 * by within a millisecond. */
void background_notify(bool urgent);
