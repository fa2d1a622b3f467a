#include "parcel.h"

#include "errors.h"

#include <limits.h>
#include <stdlib.h>

APART parcel *parcel_create(MPI_Datatype type, const type_layout *layout, int piece_count, size_t bytes)
{
    size_t head_bytes = sizeof(parcel) + (size_t)piece_count * sizeof(parcel_piece);
    parcel *p = malloc(head_bytes + bytes);
    if (!p)
        return NULL;
    *p = (parcel){.layout = *layout, .packed = (char *)p + head_bytes, .piece_count = piece_count};
    /* MPI_Type_dup would run the program's attribute callbacks. */
    native.Type_contiguous(1, type, &p->type);
    native.Type_commit(&p->type);
    return p;
}

APART void parcel_destroy(parcel *p)
{
    if (p)
        native.Type_free(&p->type);
    free(p);
}

/* MPI_Pack counts bytes in an int, so long pieces go in parts. */
static APART int convert(const parcel *p, bool packs)
{
    size_t most = INT_MAX / p->layout.bytes;
    if (!most)
        return error_code(MPI_ERR_TYPE, "cannot pack a datatype of 2 GiB or more; see TUTTI_MPI_OFF");
    char *packed = p->packed;
    for (const parcel_piece *piece = p->pieces; piece < p->pieces + p->piece_count; piece++)
        for (size_t done = 0; done < piece->count; done += most) {
            int count = (int)(piece->count - done < most ? piece->count - done : most);
            int bytes = count * (int)p->layout.bytes;
            void *start = (void *)((intptr_t)piece->start + (intptr_t)done * p->layout.extent);
            int position = 0;
            int code = packs ? native.Pack(start, count, p->type, packed, bytes, &position, native.silent)
                             : native.Unpack(packed, bytes, &position, start, count, p->type, native.silent);
            if (code != MPI_SUCCESS)
                return code;
            packed += bytes;
        }
    return MPI_SUCCESS;
}

int parcel_pack(const parcel *p, tutti_comm *to_abort)
{
    int code = p ? convert(p, true) : MPI_SUCCESS;
    if (code != MPI_SUCCESS)
        tutti_comm_abort(to_abort, "it could not pack a datatype");
    return code;
}

int parcel_unpack(const parcel *p)
{
    return p ? convert(p, false) : MPI_SUCCESS;
}
