/* Makes one of the library's allocations or system calls fail, in whichever thread. */
#pragma once

/* The nth such call from now fails, counting from 1. 0 disarms. */
void faults_arm(int nth);

/* The function that failed, or null if none has. */
const char *faults_fired(void);
