/* The calls that take the type from their pointers. This file is both C11 and C++11, and needs nothing but tutti.h.
 * With REFUSED set to one of the numbers at its end, it must not compile. */
#include <tutti.h>

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#define IS(element, type) static_assert(TUTTI_TYPE_OF((element *)0) == (type), #element) /* NOLINT */
IS(int8_t, TUTTI_I8);
IS(uint8_t, TUTTI_U8);
IS(int16_t, TUTTI_I16);
IS(uint16_t, TUTTI_U16);
IS(int32_t, TUTTI_I32);
IS(uint32_t, TUTTI_U32);
IS(int64_t, TUTTI_I64);
IS(size_t, TUTTI_U64);
IS(long long, TUTTI_I64);
IS(unsigned long long, TUTTI_U64);
IS(bool, TUTTI_BOOL);
IS(float, TUTTI_F32);
IS(const double, TUTTI_F64);
IS(tutti_i16_loc, TUTTI_I16_LOC);
IS(tutti_i32_loc, TUTTI_I32_LOC);
IS(tutti_i64_loc, TUTTI_I64_LOC);
IS(tutti_f32_loc, TUTTI_F32_LOC);
IS(const tutti_f64_loc, TUTTI_F64_LOC);
#ifdef __cplusplus
IS(std::complex<float>, TUTTI_C64);
IS(std::complex<double>, TUTTI_C128);
namespace theirs
{
struct half;
constexpr tutti_type tutti_type_of(const half *)
{
    return TUTTI_F16;
}
} // namespace theirs
IS(theirs::half, TUTTI_F16);
#else
IS(float _Complex, TUTTI_C64);
IS(double _Complex, TUTTI_C128);
#endif

static const double src[2][2] = {{1.5, 2.5}, {10, 20}};
static double dst[2][2];

static void check(const char *call, bool ok, double a, double b, double c, double d)
{
    if (!ok || dst[0][0] != a || dst[0][1] != b || dst[1][0] != c || dst[1][1] != d) {
        printf("%s gave %g %g, %g %g: %s\n", call, dst[0][0], dst[0][1], dst[1][0], dst[1][1], tutti_last_error());
        exit(EXIT_FAILURE);
    }
    dst[0][0] = dst[0][1] = dst[1][0] = dst[1][1] = 0;
}

/* Makes a call for each rank `r`, and checks what both then hold. */
#define EXPECT(call, ...)                                                                                              \
    tutti_group_start();                                                                                               \
    for (int r = 0; r < 2; r++)                                                                                        \
        call;                                                                                                          \
    check(#call, tutti_group_end(NULL) == TUTTI_OK, __VA_ARGS__)

int main(void)
{
    static const size_t ones[] = {1, 1};
    static const size_t swapped[] = {1, 0};
    tutti_options options = TUTTI_OPTIONS_INIT;
    tutti_request_options request_options = TUTTI_REQUEST_OPTIONS_INIT;
    tutti_comm *c[2];
    check("local", tutti_comm_local(2, &options, c) == TUTTI_OK && request_options.size, 0, 0, 0, 0);

    EXPECT(tutti_broadcast_typed(c[r], src[r], dst[r], 2, 1, NULL), 10, 20, 10, 20);
    EXPECT(tutti_reduce_typed(c[r], src[r], dst[r], 2, TUTTI_PROD, 1, NULL), 0, 0, 15, 50);
    EXPECT(tutti_allreduce_typed(c[r], src[r], dst[r], 2, TUTTI_SUM, NULL), 11.5, 22.5, 11.5, 22.5);
    EXPECT(tutti_scan_typed(c[r], src[r], dst[r], 2, TUTTI_SUM, NULL), 1.5, 2.5, 11.5, 22.5);
    EXPECT(tutti_exscan_typed(c[r], src[r], dst[r], 2, TUTTI_SUM, NULL), 0, 0, 1.5, 2.5);
    EXPECT(tutti_reduce_scatter_typed(c[r], src[r], dst[r], 1, TUTTI_SUM, NULL), 11.5, 0, 22.5, 0);
    EXPECT(tutti_reduce_scatterv_typed(c[r], src[r], dst[r], swapped, TUTTI_SUM, NULL), 11.5, 0, 0, 0);
    EXPECT(tutti_allgather_typed(c[r], src[r], dst[r], 1, NULL), 1.5, 10, 1.5, 10);
    EXPECT(tutti_allgatherv_typed(c[r], src[r], 1, dst[r], ones, swapped, NULL), 10, 1.5, 10, 1.5);
    EXPECT(tutti_gather_typed(c[r], src[r], dst[r], 1, 1, NULL), 0, 0, 1.5, 10);
    EXPECT(tutti_gatherv_typed(c[r], src[r], 1, dst[r], ones, swapped, 0, NULL), 10, 1.5, 0, 0);
    EXPECT(tutti_scatter_typed(c[r], src[r], dst[r], 1, 1, NULL), 10, 0, 20, 0);
    EXPECT(tutti_scatterv_typed(c[r], src[r], ones, swapped, dst[r], 1, 0, NULL), 2.5, 0, 1.5, 0);
    EXPECT(tutti_alltoall_typed(c[r], src[r], dst[r], 1, NULL), 1.5, 10, 2.5, 20);
    EXPECT(tutti_alltoallv_typed(c[r], src[r], ones, swapped, dst[r], ones, NULL, NULL), 2.5, 20, 1.5, 10);
    EXPECT(tutti_fold_typed(src[r], 2, 1, dst[r], 2, 0, 1, TUTTI_SUM), 2.5, 0, 20, 0);
    EXPECT(r ? tutti_recv_typed(c[1], dst[1], 2, 0, 7, NULL, NULL) : tutti_send_typed(c[0], src[0], 2, 1, 7, NULL), 0,
           0, 1.5, 2.5);

    /* A null pointer takes the other's type, and each argument is evaluated once. */
    int next = 0;
    EXPECT(r ? tutti_reduce_typed(c[1], src[next++], NULL, 1, TUTTI_MAX, 0, NULL)
             : tutti_reduce_typed(c[0], src[next++], dst[0], 1, TUTTI_MAX, 0, NULL),
           10, 0, 0, 0);

#if REFUSED == 1
    tutti_allreduce_typed(c[0], src[0], (float *)dst, 1, TUTTI_SUM, NULL);
#elif REFUSED == 2
    tutti_allreduce_typed(c[0], (int *)dst, (unsigned *)dst, 1, TUTTI_SUM, NULL);
#elif REFUSED == 3
    tutti_allreduce_typed(c[0], (void *)dst, dst[0], 1, TUTTI_SUM, NULL);
#elif REFUSED == 4
    tutti_send_typed(c[0], (long double *)dst, 1, 0, 0, NULL);
#endif
    return tutti_comm_destroy(c[0]) || tutti_comm_destroy(c[1]) || next != 2;
}
