/* Passes the ranks' output on in whole lines, each after its rank's name, from a thread of its own. */
#pragma once

#include <stdbool.h>

typedef struct tagging tagging;

tagging *tagging_create(int size);

/* Gives the descriptors for a rank's standard output and error, which the caller closes. False with errno set. */
bool tagging_add(tagging *t, int rank, int output[2]);
void tagging_start(tagging *t);

/* Passes on what the ranks have written so far, and frees `t`. */
void tagging_finish(tagging *t);
