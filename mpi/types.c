#include "types.h"

#include "handles.h"

/* The operators that MPI allows on a class of types. */
enum {
    ARITHMETIC = 1 << TUTTI_SUM | 1 << TUTTI_PROD,
    ORDERED = ARITHMETIC | 1 << TUTTI_MAX | 1 << TUTTI_MIN,
    BITWISE = 1 << TUTTI_BAND | 1 << TUTTI_BOR | 1 << TUTTI_BXOR,
    LOGICAL = 1 << TUTTI_LAND | 1 << TUTTI_LOR | 1 << TUTTI_LXOR,
    LOCATING = 1 << TUTTI_MAXLOC | 1 << TUTTI_MINLOC,
};

/* A type becomes the member of its family that has its extent, since Fortran's sizes are a choice of MPI's build. */
typedef struct {
    unsigned ops;
    int member_count;
    tutti_type members[4];
} family;

static const family c_signed = {ORDERED | BITWISE | LOGICAL, 4, {TUTTI_I8, TUTTI_I16, TUTTI_I32, TUTTI_I64}};
static const family c_unsigned = {ORDERED | BITWISE | LOGICAL, 4, {TUTTI_U8, TUTTI_U16, TUTTI_U32, TUTTI_U64}};
static const family integer = {ORDERED | BITWISE, 4, {TUTTI_I8, TUTTI_I16, TUTTI_I32, TUTTI_I64}};
static const family real = {ORDERED, 2, {TUTTI_F32, TUTTI_F64}};
static const family complex_number = {ARITHMETIC, 2, {TUTTI_C64, TUTTI_C128}};
static const family byte = {BITWISE, 1, {TUTTI_U8}};
static const family boolean = {LOGICAL, 1, {TUTTI_BOOL}};
static const family fortran_logical = {LOGICAL, 2, {TUTTI_U32, TUTTI_U64}};
static const family short_pair = {LOCATING, 1, {TUTTI_I16_LOC}};
static const family int_pair = {LOCATING, 1, {TUTTI_I32_LOC}};
static const family long_pair = {LOCATING, 1, {TUTTI_I64_LOC}};
static const family real_pair = {LOCATING, 2, {TUTTI_F32_LOC, TUTTI_F64_LOC}};
static const family text = {0};

typedef struct {
    handle_link link;
    type_layout layout;
    const family *family;
    unsigned ops; /* none if the family has no such member */
    tutti_type type;
} known_type;

typedef struct {
    handle_link link;
    tutti_op op;
} known_op;

static handle_table known_types;
static handle_table known_ops;

/* An MPI that has large counts refuses the plain queries on a type that was made with them. */
static int combiner_of(MPI_Datatype type)
{
    int combiner = MPI_UNDEFINED;
    int n[3];
    MPI_Count large[4];
    if (native.Type_get_envelope_c)
        native.Type_get_envelope_c(type, &large[0], &large[1], &large[2], &large[3], &combiner);
    else
        native.Type_get_envelope(type, &n[0], &n[1], &n[2], &combiner);
    return combiner;
}

static MPI_Datatype inner_type(MPI_Datatype type)
{
    MPI_Datatype inner = native.datatype_null;
    int count;
    MPI_Aint address;
    MPI_Count large_count;
    if (native.Type_get_contents_c)
        native.Type_get_contents_c(type, 1, 1, 1, 1, &count, &address, &large_count, &inner);
    else
        native.Type_get_contents(type, 1, 1, 1, &count, &address, &inner);
    return inner;
}

/* A type without gaps may still list its parts in another order, so only repetitions of a named type count. */
static bool is_in_order(MPI_Datatype type)
{
    int combiner = combiner_of(type);
    if (combiner != MPI_COMBINER_CONTIGUOUS && combiner != MPI_COMBINER_DUP)
        return combiner == MPI_COMBINER_NAMED;
    MPI_Datatype inner = inner_type(type);
    bool in_order = is_in_order(inner);
    combiner = combiner_of(inner);
    if (combiner != MPI_COMBINER_NAMED && combiner != MPI_COMBINER_F90_REAL && combiner != MPI_COMBINER_F90_COMPLEX &&
        combiner != MPI_COMBINER_F90_INTEGER)
        native.Type_free(&inner);
    return in_order;
}

static APART bool ask_layout(MPI_Datatype type, type_layout *layout)
{
    MPI_Count bytes;
    MPI_Count lower_bound;
    if (!type || type == native.datatype_null || native.Type_size_x(type, &bytes) != MPI_SUCCESS)
        return false;
    native.Type_get_extent_x(type, &lower_bound, &layout->extent);
    layout->bytes = (size_t)bytes;
    layout->dense = bytes == layout->extent && is_in_order(type);
    return true;
}

bool type_describe(MPI_Datatype type, type_layout *layout)
{
    const known_type *known = handle_find(&known_types, (uintptr_t)type);
    if (!known)
        return ask_layout(type, layout);
    *layout = known->layout;
    return true;
}

reason type_find_fold(MPI_Datatype type, MPI_Op op, tutti_type *found_type, tutti_op *found_op)
{
    const known_op *o = handle_find(&known_ops, (uintptr_t)op);
    const known_type *t = handle_find(&known_types, (uintptr_t)type);
    if (!o)
        return UNKNOWN_OP;
    if (!t || !(t->ops >> o->op & 1))
        return UNKNOWN_TYPE;
    *found_type = t->type;
    /* Fortran compilers differ on what true is, and the bitwise operators keep any of their choices. */
    *found_op = t->family == &fortran_logical ? o->op - TUTTI_LAND + TUTTI_BAND : o->op;
    return HANDLED;
}

static void learn_type(MPI_Datatype handle, const family *f, known_type *t)
{
    if (handle_find(&known_types, (uintptr_t)handle) || !ask_layout(handle, &t->layout))
        return;
    t->family = f;
    for (int i = 0; i < f->member_count; i++)
        if (tutti_type_bytes(f->members[i]) == (size_t)t->layout.extent) {
            t->type = f->members[i];
            t->ops = f->ops;
        }
    handle_add(&known_types, (uintptr_t)handle, &t->link);
}

void types_open(void)
{
    /* clang-format off */
    const struct { MPI_Datatype handle; const family *family; } types[] = {
        {MPI_SIGNED_CHAR, &c_signed}, {MPI_SHORT, &c_signed}, {MPI_INT, &c_signed}, {MPI_LONG, &c_signed},
        {MPI_LONG_LONG, &c_signed},
        {MPI_INT8_T, &c_signed}, {MPI_INT16_T, &c_signed}, {MPI_INT32_T, &c_signed}, {MPI_INT64_T, &c_signed},
        {MPI_UNSIGNED_CHAR, &c_unsigned}, {MPI_UNSIGNED_SHORT, &c_unsigned}, {MPI_UNSIGNED, &c_unsigned},
        {MPI_UNSIGNED_LONG, &c_unsigned}, {MPI_UNSIGNED_LONG_LONG, &c_unsigned},
        {MPI_UINT8_T, &c_unsigned}, {MPI_UINT16_T, &c_unsigned}, {MPI_UINT32_T, &c_unsigned},
        {MPI_UINT64_T, &c_unsigned},
        {MPI_AINT, &integer}, {MPI_OFFSET, &integer}, {MPI_COUNT, &integer}, {MPI_INTEGER, &integer},
        {MPI_FLOAT, &real}, {MPI_DOUBLE, &real}, {MPI_REAL, &real}, {MPI_DOUBLE_PRECISION, &real},
        {MPI_C_FLOAT_COMPLEX, &complex_number}, {MPI_C_DOUBLE_COMPLEX, &complex_number},
        {MPI_CXX_FLOAT_COMPLEX, &complex_number}, {MPI_CXX_DOUBLE_COMPLEX, &complex_number},
        {MPI_COMPLEX, &complex_number}, {MPI_DOUBLE_COMPLEX, &complex_number},
        {MPI_BYTE, &byte}, {MPI_C_BOOL, &boolean}, {MPI_CXX_BOOL, &boolean}, {MPI_LOGICAL, &fortran_logical},
        {MPI_SHORT_INT, &short_pair}, {MPI_2INT, &int_pair}, {MPI_2INTEGER, &int_pair}, {MPI_LONG_INT, &long_pair},
        {MPI_FLOAT_INT, &real_pair}, {MPI_DOUBLE_INT, &real_pair},
        {MPI_CHAR, &text}, {MPI_CHARACTER, &text}, {MPI_PACKED, &text},
#ifdef MPI_REAL8 /* an Open MPI without Fortran lacks these */
        {MPI_INTEGER1, &integer}, {MPI_INTEGER2, &integer}, {MPI_INTEGER4, &integer}, {MPI_INTEGER8, &integer},
        {MPI_REAL4, &real}, {MPI_REAL8, &real}, {MPI_COMPLEX8, &complex_number}, {MPI_COMPLEX16, &complex_number},
#endif
    };
    const struct { MPI_Op handle; tutti_op op; } ops[] = {
        {MPI_SUM, TUTTI_SUM}, {MPI_PROD, TUTTI_PROD}, {MPI_MAX, TUTTI_MAX}, {MPI_MIN, TUTTI_MIN},
        {MPI_BAND, TUTTI_BAND}, {MPI_BOR, TUTTI_BOR}, {MPI_BXOR, TUTTI_BXOR},
        {MPI_LAND, TUTTI_LAND}, {MPI_LOR, TUTTI_LOR}, {MPI_LXOR, TUTTI_LXOR},
        {MPI_MAXLOC, TUTTI_MAXLOC}, {MPI_MINLOC, TUTTI_MINLOC},
    };
    /* clang-format on */
    static known_type type_entries[COUNT_OF(types)];
    static known_op op_entries[COUNT_OF(ops)];
    for (size_t i = 0; i < COUNT_OF(types); i++)
        learn_type(types[i].handle, types[i].family, &type_entries[i]);
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        op_entries[i].op = ops[i].op;
        handle_add(&known_ops, (uintptr_t)ops[i].handle, &op_entries[i].link);
    }
}
