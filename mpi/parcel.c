#include "parcel.h"

#include "errors.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

APART parcel *parcel_create(MPI_Datatype type, const type_layout *layout, int piece_count, size_t bytes)
{
    size_t head_bytes = sizeof(parcel) + (size_t)piece_count * sizeof(parcel_piece);
    parcel *p = malloc(head_bytes + bytes);
    if (!p)
        return NULL;
    *p = (parcel){.type = type, .layout = *layout, .packed = (char *)p + head_bytes, .piece_count = piece_count};
    return p;
}

static APART void own_type(parcel *p)
{
    /* MPI_Type_dup would run the program's attribute callbacks. */
    native.Type_contiguous(1, p->type, &p->type);
    native.Type_commit(&p->type);
    p->owns_type = true;
}

void parcel_keep(parcel *p)
{
    if (p && !p->owns_type && p->type != native.datatype_null)
        own_type(p);
}

APART void parcel_destroy(parcel *p)
{
    if (p && p->owns_type)
        native.Type_free(&p->type);
    free(p);
}

/* Tutti's folds write whole structs, but the program may keep other data in their gaps. */
static int unpack_pairs(const parcel *p)
{
    size_t extent = (size_t)p->layout.extent;
    for (size_t at = 0; at < p->pieces->count * extent; at += extent) {
        const char *from = p->packed + at;
        char *to = p->pieces->start + at;
        if (extent == sizeof(tutti_i16_loc)) {
            memcpy(to, from, sizeof(int16_t));
            memcpy(to + offsetof(tutti_i16_loc, index), from + offsetof(tutti_i16_loc, index), sizeof(int32_t));
        } else {
            memcpy(to, from, sizeof(int64_t) + sizeof(int32_t));
        }
    }
    return MPI_SUCCESS;
}

/* An element that MPI_Pack cannot count, as programs make to get past int counts, goes as a message to this rank. */
static int convert_huge(const parcel *p, bool packs, void *start, char *packed)
{
    enum { SLAB_BYTES = 1 << 30, TAGS = 32767 };
    static atomic_uint conversions;
    int counts[] = {(int)(p->layout.bytes / SLAB_BYTES), (int)(p->layout.bytes % SLAB_BYTES)};
    MPI_Aint places[] = {0, (MPI_Aint)counts[0] * SLAB_BYTES};
    MPI_Datatype parts[] = {MPI_PACKED, MPI_PACKED};
    MPI_Datatype flat;
    native.Type_contiguous(SLAB_BYTES, parts[1], &parts[0]);
    native.Type_create_struct(COUNT_OF(parts), counts, places, parts, &flat);
    native.Type_commit(&flat);
    int self;
    int tag = (int)(conversions++ % TAGS) + 1;
    native.Comm_rank(native.silent, &self);
    int code = native.Sendrecv(packs ? start : packed, 1, packs ? p->type : flat, self, tag, packs ? packed : start, 1,
                               packs ? flat : p->type, self, tag, native.silent, MPI_STATUS_IGNORE);
    native.Type_free(&flat);
    native.Type_free(&parts[0]);
    return code;
}

static int convert_part(const parcel *p, bool packs, void *start, int count, char *packed)
{
    if (p->layout.bytes > INT_MAX)
        return convert_huge(p, packs, start, packed);
    int bytes = count * (int)p->layout.bytes;
    int position = 0;
    return packs ? native.Pack(start, count, p->type, packed, bytes, &position, native.silent)
                 : native.Unpack(packed, bytes, &position, start, count, p->type, native.silent);
}

/* MPI_Pack counts bytes in an int, so long pieces go in parts. */
static APART int convert(const parcel *p, bool packs)
{
    if (p->type == native.datatype_null)
        return unpack_pairs(p);
    size_t most = p->layout.bytes > INT_MAX ? 1 : INT_MAX / p->layout.bytes;
    char *packed = p->packed;
    for (const parcel_piece *piece = p->pieces; piece < p->pieces + p->piece_count; piece++)
        for (size_t done = 0; done < piece->count; done += most) {
            int count = (int)(piece->count - done < most ? piece->count - done : most);
            void *start = (void *)((intptr_t)piece->start + (intptr_t)done * p->layout.extent);
            int code = convert_part(p, packs, start, count, packed);
            if (code != MPI_SUCCESS)
                return code;
            packed += (size_t)count * p->layout.bytes;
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
