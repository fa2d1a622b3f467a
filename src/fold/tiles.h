/* A device's kernels, in what C and C++ have in common. A thread reads one tile from each source, folds their lanes as
 * the one tree with the host's own arithmetic, and writes a tile to each output. It waits for nothing.
 *
 * The includer defines:
 *   LANE_FUNCTION, RARE_FUNCTION   qualifiers of functions that are inlined, and that are not
 *   KERNEL(name)                   the head of a kernel, whose argument is the batch `work`
 *   STRAND, THREAD, THREAD_COUNT   which strand a thread serves, and as which of how many
 *   AT(type, address)              the object at an aligned address
 *   read_tile(), write_tile()      the same for a tile, in one instruction
 *   UNROLLED, ROLLED               what unrolls the loop that follows, and what keeps it a loop */
#pragma once

#include "fold/batch.h"
#include "fold/kernel_list.h"
#include "fold/one_lane.h"

/* ---- Memory ---- */

LANE_FUNCTION uint64_t low_bytes(uint64_t bits, size_t bytes)
{
    return bytes < 8 ? bits & ((UINT64_C(1) << 8 * bytes) - 1) : bits;
}

LANE_FUNCTION uint64_t field_of(tile t, size_t index, size_t bytes)
{
    size_t at = index * bytes;
    if (bytes == 8)
        return t.words[at / 4] | (uint64_t)t.words[at / 4 + 1] << 32;
    return low_bytes(t.words[at / 4] >> at % 4 * 8, bytes);
}

/* Into a field that is zero. */
LANE_FUNCTION void set_field(tile *t, size_t index, size_t bytes, uint64_t bits)
{
    size_t at = index * bytes;
    t->words[at / 4] |= (uint32_t)low_bytes(bits, bytes) << at % 4 * 8;
    if (bytes == 8)
        t->words[at / 4 + 1] = (uint32_t)(bits >> 32);
}

/* These two take the first `bytes` of a tile at any address. */
RARE_FUNCTION tile read_ragged(uint64_t address, unsigned bytes)
{
    tile t = {{0}};
    if (bytes == sizeof t && address % 4 == 0) {
        UNROLLED for (unsigned i = 0; i < 4; i++) t.words[i] = AT(uint32_t, address + 4 * i);
    } else {
        UNROLLED for (unsigned i = 0; i < sizeof t; i++) set_field(&t, i, 1, i < bytes ? AT(uint8_t, address + i) : 0);
    }
    return t;
}

RARE_FUNCTION void write_ragged(uint64_t address, unsigned bytes, tile t)
{
    if (bytes == sizeof t && address % 4 == 0) {
        UNROLLED for (unsigned i = 0; i < 4; i++) AT(uint32_t, address + 4 * i) = t.words[i];
    } else {
        UNROLLED for (unsigned i = 0; i < sizeof t; i++) if (i < bytes) AT(uint8_t, address + i) = field_of(t, i, 1);
    }
}

typedef struct {
    tile of[4];
} four_tiles;

/* Up to four sources, all in flight before any is used. */
LANE_FUNCTION four_tiles read_four(const uint64_t *sources, int count, uint64_t at, unsigned bytes, bool whole)
{
    four_tiles read = {{{{0}}}};
    if (whole) {
        UNROLLED for (int i = 0; i < 4; i++) if (i < count) read.of[i] = read_tile(sources[i] + at);
    } else {
        UNROLLED for (int i = 0; i < 4; i++) if (i < count) read.of[i] = read_ragged(sources[i] + at, bytes);
    }
    return read;
}

LANE_FUNCTION void write_all(const uint64_t *outputs, int count, uint64_t at, unsigned bytes, bool whole, tile t)
{
    ROLLED for (int i = 0; i < count; i++)
    {
        if (whole)
            write_tile(outputs[i] + at, t);
        else
            write_ragged(outputs[i] + at, bytes, t);
    }
}

/* ---- Elements that are pairs. As on the host, a result's padding is zero. ---- */

#define PAIR_FORMAT(format, first_type, second_type, half_bytes)                                                       \
    typedef struct {                                                                                                   \
        first_type first;                                                                                              \
        second_type second;                                                                                            \
    } format##_lanes;                                                                                                  \
    enum { format##_STEP = 2 * (half_bytes) };                                                                         \
    LANE_FUNCTION format##_lanes format##_get(tile t, size_t lane)                                                     \
    {                                                                                                                  \
        format##_lanes pair = {AS(first_type, field_of(t, 2 * lane, half_bytes)),                                      \
                               AS(second_type, field_of(t, 2 * lane + 1, half_bytes))};                                \
        return pair;                                                                                                   \
    }                                                                                                                  \
    LANE_FUNCTION void format##_put(tile *t, size_t lane, format##_lanes pair)                                         \
    {                                                                                                                  \
        set_field(t, 2 * lane, half_bytes, low_bytes(AS(uint64_t, pair.first), sizeof pair.first));                    \
        set_field(t, 2 * lane + 1, half_bytes, low_bytes(AS(uint64_t, pair.second), sizeof pair.second));              \
    }

#define COMPLEX_FORMAT(format, part)                                                                                   \
    PAIR_FORMAT(format, part, part, sizeof(part))                                                                      \
    LANE_FUNCTION format##_lanes format##_product(format##_lanes a, format##_lanes b)                                  \
    {                                                                                                                  \
        format##_lanes product = {PRODUCT_REAL(a.first, a.second, b.first, b.second),                                  \
                                  PRODUCT_IMAGINARY(a.first, a.second, b.first, b.second)};                            \
        return product;                                                                                                \
    }                                                                                                                  \
    LANE_FUNCTION format##_lanes format##_scale(format##_lanes value, format##_lanes factor)                           \
    {                                                                                                                  \
        return format##_product(value, factor);                                                                        \
    }                                                                                                                  \
    LANE_FUNCTION format##_lanes format##_sum(format##_lanes a, format##_lanes b)                                      \
    {                                                                                                                  \
        format##_lanes sum = {ADD(a.first, b.first), ADD(a.second, b.second)};                                         \
        return sum;                                                                                                    \
    }

#define LOC_OPERATOR(format, name, order)                                                                              \
    LANE_FUNCTION format##_lanes format##_##name(format##_lanes a, format##_lanes b)                                   \
    {                                                                                                                  \
        return LOC_REPLACES(order, a.first, a.second, b.first, b.second) ? b : a;                                      \
    }

#define LOC_FORMAT(format, value, half_bytes)                                                                          \
    PAIR_FORMAT(format, value, int32_t, half_bytes)                                                                    \
    LOC_OPERATOR(format, greater, ABOVE)                                                                               \
    LOC_OPERATOR(format, lesser, BELOW)

COMPLEX_FORMAT(c64, float)
COMPLEX_FORMAT(c128, double)
LOC_FORMAT(i16_loc, int16_t, 4)
LOC_FORMAT(i32_loc, int32_t, 4)
LOC_FORMAT(f32_loc, float, 4)
LOC_FORMAT(i64_loc, int64_t, 8)
LOC_FORMAT(f64_loc, double, 8)

/* ---- The kernels ---- */

/* How a lane is read from a tile, written to one, and found in a scalar. */
#define LANE_GET(format, t, lane) format##_widen(field_of(t, lane, format##_STEP))
#define LANE_PUT(format, t, lane, value) set_field(t, lane, format##_STEP, format##_narrow(value))
#define LANE_FACTOR(format, t) AS(format##_lanes, field_of(t, 0, sizeof(format##_lanes)))
#define PAIR_GET(format, t, lane) format##_get(t, lane)
#define PAIR_PUT(format, t, lane, value) format##_put(t, lane, value)
#define PAIR_FACTOR(format, t) format##_get(t, 0)

#define EACH_LANE(format) UNROLLED for (size_t lane = 0; lane < sizeof(tile) / format##_STEP; lane++)

/* Sources come in fours, each of them a subtree. Finished subtrees wait on a stack for one of their own size, or for
 * the last source. Its top stays in registers, so up to eight sources never touch the rest. */
#define KERNEL_FUNCTIONS(kernel, access, format, prepare, combine, finish)                                             \
    typedef struct {                                                                                                   \
        format##_lanes of[sizeof(tile) / format##_STEP];                                                               \
    } kernel##_values;                                                                                                 \
    LANE_FUNCTION kernel##_values kernel##_lift(tile t, __attribute__((unused)) tile factor)                           \
    {                                                                                                                  \
        kernel##_values values;                                                                                        \
        EACH_LANE(format)                                                                                              \
        values.of[lane] = prepare(format, access##_GET(format, t, lane), access##_FACTOR(format, factor));             \
        return values;                                                                                                 \
    }                                                                                                                  \
    LANE_FUNCTION kernel##_values kernel##_join(kernel##_values a, kernel##_values b)                                  \
    {                                                                                                                  \
        EACH_LANE(format) a.of[lane] = combine(a.of[lane], b.of[lane]);                                                \
        return a;                                                                                                      \
    }                                                                                                                  \
    LANE_FUNCTION kernel##_values kernel##_four(four_tiles read, const tile *factors, int count)                       \
    {                                                                                                                  \
        kernel##_values four = kernel##_lift(read.of[0], factors[0]);                                                  \
        if (count > 1)                                                                                                 \
            four = kernel##_join(four, kernel##_lift(read.of[1], factors[1]));                                         \
        if (count > 2) {                                                                                               \
            kernel##_values two = kernel##_lift(read.of[2], factors[2]);                                               \
            if (count > 3)                                                                                             \
                two = kernel##_join(two, kernel##_lift(read.of[3], factors[3]));                                       \
            four = kernel##_join(four, two);                                                                           \
        }                                                                                                              \
        return four;                                                                                                   \
    }                                                                                                                  \
    KERNEL(kernel)                                                                                                     \
    {                                                                                                                  \
        const strand s = work.strands[STRAND];                                                                         \
        const uint64_t *sources = work.addresses + s.first;                                                            \
        ROLLED for (uint64_t at = THREAD * sizeof(tile); at < s.bytes; at += THREAD_COUNT * sizeof(tile))              \
        {                                                                                                              \
            unsigned bytes = s.bytes - at < sizeof(tile) ? (unsigned)(s.bytes - at) : (unsigned)sizeof(tile);          \
            bool whole = s.aligned && bytes == sizeof(tile);                                                           \
            kernel##_values top;                                                                                       \
            kernel##_values below[STACK_DEPTH];                                                                        \
            int depth = 0;                                                                                             \
            int first = 0;                                                                                             \
            ROLLED do                                                                                                  \
            {                                                                                                          \
                int left = s.source_count - first;                                                                     \
                kernel##_values next =                                                                                 \
                    kernel##_four(read_four(sources + first, left, at, bytes, whole), work.factors + first, left);     \
                ROLLED for (int fours = first / 4; depth && (fours % 2 || left <= 4); fours /= 2)                      \
                {                                                                                                      \
                    next = kernel##_join(top, next);                                                                   \
                    if (--depth)                                                                                       \
                        top = below[depth - 1];                                                                        \
                }                                                                                                      \
                if (depth++)                                                                                           \
                    below[depth - 2] = top;                                                                            \
                top = next;                                                                                            \
                first += 4;                                                                                            \
            }                                                                                                          \
            while (first < s.source_count)                                                                             \
                ;                                                                                                      \
            tile result = {{0}};                                                                                       \
            EACH_LANE(format) access##_PUT(format, &result, lane, finish(format, top.of[lane], s.source_count));       \
            write_all(sources + s.source_count, s.output_count, at, bytes, whole, result);                             \
        }                                                                                                              \
    }

enum { STACK_DEPTH = 3 }; /* and the top: 60 sources are subtrees of 32, 16, 8 and 4 */

#define LANE_KERNEL(format, name, prepare, combine, finish, unrolled)                                                  \
    KERNEL_FUNCTIONS(tutti_##format##_##name, LANE, format, prepare, combine, finish)

#define PAIR_KERNEL(format, name, prepare, combine, finish, unrolled)                                                  \
    KERNEL_FUNCTIONS(tutti_##format##_##name, PAIR, format, prepare, combine, finish)

LANE_KERNELS(LANE_KERNEL)
PAIR_KERNELS(PAIR_KERNEL)
