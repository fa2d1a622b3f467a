/* The packed copy of a buffer whose datatype is not dense. Tutti moves the copy. */
#pragma once

#include "types.h"

typedef struct {
    char *start;
    size_t count;
} parcel_piece;

typedef struct {
    MPI_Datatype type; /* null for the result of a fold: pairs that lie as in the program's buffer, gaps included */
    bool owns_type;
    type_layout layout;
    char *packed;
    int piece_count;
    parcel_piece pieces[]; /* of the program's buffer, in the order of `packed` */
} parcel;

/* The caller fills in the pieces. Null without memory. */
parcel *parcel_create(MPI_Datatype type, const type_layout *layout, int piece_count, size_t bytes);

/* These take null too. Packing and unpacking return MPI's code. */
void parcel_keep(parcel *p); /* beyond this call, after which the program may free its datatype */
void parcel_destroy(parcel *p);
int parcel_pack(const parcel *p, tutti_comm *to_abort); /* on a failure, so that no rank waits for this one */
int parcel_unpack(const parcel *p);
