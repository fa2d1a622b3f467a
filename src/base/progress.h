/* What one attempt to advance a task achieved. No attempt blocks. */
#pragma once

typedef enum {
    PROGRESS_NONE, /* it waits for a peer */
    PROGRESS_MADE,
    PROGRESS_DONE,
    PROGRESS_FAILED, /* the thread's last failure says why */
} progress;
