/* What the programs share that play the scenes which their arguments name. */
#pragma once

#include "check.h"

#define WORLD MPI_COMM_WORLD

typedef struct {
    const char *name;
    void (*play)(void);
} scene;

/* Ends with MPI_Finalize. */
static inline int play(char **names, const scene *scenes, int count)
{
    for (; *names; names++) {
        const scene *s = scenes;
        while (s < scenes + count - 1 && strcmp(s->name, *names) != 0)
            s++;
        snprintf(doing, sizeof doing, "%s", *names);
        CHECK(strcmp(s->name, *names) == 0);
        s->play();
    }
    return MPI_Finalize();
}

static inline void check_sum(MPI_Comm comm, int salt)
{
    int ranks;
    int sum = 0;
    MPI_Comm_size(comm, &ranks);
    MPI_Allreduce(&salt, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK(sum == salt * ranks);
}

static inline void keep_left(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)type;
    memcpy(right, left, (size_t)*count * sizeof(int));
}

static inline int sum_at_deletion(MPI_Comm comm, int key, void *value, void *state)
{
    (void)key, (void)value, (void)state;
    check_sum(comm == MPI_COMM_SELF ? WORLD : comm, 4);
    return MPI_SUCCESS;
}
