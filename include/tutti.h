/* Tutti: collective communication between threads, processes and hosts.
 *
 * Every rank of a communicator makes the same collective calls in the same order, from one thread at a time.
 * Different communicators are independent, and any thread may send, receive or abort at any time.
 * Counts and offsets are in elements. Buffers need no alignment, and may be null where their count is zero.
 * A function that fails describes why in tutti_last_error().
 *
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef TUTTI_H
#define TUTTI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TUTTI_VERSION_MAJOR 0
#define TUTTI_VERSION_MINOR 1
#define TUTTI_VERSION_PATCH 0

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The version of the loaded library, such as "0.1.0". */
const char *tutti_version(void);

/* ---- Errors ---- */

typedef enum {
    TUTTI_OK = 0,
    TUTTI_PENDING,          /* not an error: the request is still running */
    TUTTI_INVALID_ARGUMENT, /* also a bad setting; the call was not started */
    TUTTI_MISMATCH,         /* ranks made calls that disagree */
    TUTTI_TRUNCATED,        /* a message was longer than its receive */
    TUTTI_RANK_FAILED,      /* a rank died, was cut off, or left while a call needed it */
    TUTTI_TIMEOUT,
    TUTTI_ABORTED,
    TUTTI_UNSUPPORTED,
    TUTTI_NO_MEMORY,
    TUTTI_SYSTEM_ERROR,
} tutti_status;

/* A few words, such as "timeout". */
const char *tutti_status_name(tutti_status status);

/* This thread's last failure, as a sentence. Valid until the thread's next call into the library. */
const char *tutti_last_error(void);

/* Stores up to `capacity` of the ranks that this thread's last failure blames, and returns how many it stored. */
int tutti_last_error_ranks(int capacity, int *ranks);

/* ---- Kinds of memory ----
 *
 * A call on CUDA buffers is ordered on a stream: it follows the work that was queued there before the call, and once it
 * has finished, which is before the device has, work that is queued there follows it. Other streams and the host must
 * wait for the stream before they use or free its buffers. A stream is a cudaStream_t or a CUstream; null is the
 * default stream of the buffers' device. A call whose buffers are all host memory ignores its stream.
 * Ranks need not agree on the kind, and a rank's `src` and `dst` may differ in kind under TUTTI_MEMORY_DETECT. */

typedef enum {
    TUTTI_MEMORY_DEFAULT, /* the communicator's kind; where there is none to take, host */
    TUTTI_MEMORY_HOST,    /* never touches CUDA */
    TUTTI_MEMORY_CUDA,    /* device, managed or pinned memory */
    TUTTI_MEMORY_DETECT,  /* asks the driver, if the program has started it; pinned memory is CUDA's beside a stream */
} tutti_memory;

/* TUTTI_MEMORY_CUDA for device and managed memory, else TUTTI_MEMORY_HOST. Never loads or starts the driver. */
tutti_memory tutti_memory_of(const void *pointer);

/* Memory that is not zeroed. CUDA's lies on this thread's current device, or else on device 0, and is
 * TUTTI_UNSUPPORTED where there is no driver or no device. TUTTI_MEMORY_DETECT then gives host memory. */
tutti_status tutti_memory_alloc(tutti_memory kind, size_t bytes, void **memory);
tutti_status tutti_memory_free(void *memory);

/* Copies between buffers of any kinds that do not overlap, after the work on `stream`, and waits for the end. */
tutti_status tutti_memory_copy(const void *src, void *dst, size_t bytes, void *stream);

/* ---- Types and operators ---- */

typedef enum {
    TUTTI_I8,
    TUTTI_U8,
    TUTTI_I32,
    TUTTI_U32,
    TUTTI_I64,
    TUTTI_U64,
    TUTTI_F16,
    TUTTI_F32,
    TUTTI_F64,
    TUTTI_BF16,
    TUTTI_F8E4M3, /* no infinities, largest value 448 */
    TUTTI_F8E5M2,
    TUTTI_I16,
    TUTTI_U16,
    TUTTI_BOOL, /* one byte; anything but 0 is true */
    TUTTI_C64,  /* two f32: real, imaginary */
    TUTTI_C128,
    TUTTI_I16_LOC, /* the pairs below, for TUTTI_MINLOC and TUTTI_MAXLOC */
    TUTTI_I32_LOC,
    TUTTI_I64_LOC,
    TUTTI_F32_LOC,
    TUTTI_F64_LOC,
    TUTTI_OPAQUE, /* the element of an operator from tutti_op_create(); only for reductions with it */
    TUTTI_TYPE_COUNT
} tutti_type;

/* clang-format off */
typedef struct { int16_t value; int32_t index; } tutti_i16_loc;
typedef struct { int32_t value; int32_t index; } tutti_i32_loc;
typedef struct { int64_t value; int32_t index; } tutti_i64_loc;
typedef struct { float value; int32_t index; } tutti_f32_loc;
typedef struct { double value; int32_t index; } tutti_f64_loc;
/* clang-format on */

/* One of the constants below, or a handle from tutti_op_create() or tutti_op_create_premul_sum(). */
typedef int tutti_op;
enum {
    TUTTI_SUM,
    TUTTI_PROD,
    TUTTI_MAX, /* NaN when any rank has NaN; on a tie the lower rank's value stays */
    TUTTI_MIN,
    TUTTI_AVG,      /* divides once, at the end; integers sum in 64 bits and truncate toward zero */
    TUTTI_MAX_KEEP, /* the left value stays unless the right one is strictly greater, so also beside NaN */
    TUTTI_MIN_KEEP,
    TUTTI_BAND,
    TUTTI_BOR,
    TUTTI_BXOR,
    TUTTI_LAND,
    TUTTI_LOR,
    TUTTI_LXOR,
    TUTTI_MAXLOC, /* the greatest value, with the lowest index that has it */
    TUTTI_MINLOC,
    TUTTI_OP_COUNT
};

/* 0 for TUTTI_OPAQUE and for what is no type. */
size_t tutti_type_bytes(tutti_type type);

/* Names such as "bf16" and "max_keep"; null for what is no type or no built-in operator. */
const char *tutti_type_name(tutti_type type);
const char *tutti_op_name(tutti_op op);

/* Whether a built-in operator is defined on a type. */
bool tutti_op_accepts(tutti_op op, tutti_type type);

/* dst[dst_offset + i] = dst[dst_offset + i] op src[src_offset + i] for i below `count`, with the bits of a reduction
 * over two ranks. The buffers hold `dst_count` and `src_count` elements, and both ranges are checked against them.
 * They may overlap: the source is read as it was before the call. */
tutti_status tutti_fold(const void *src, size_t src_count, size_t src_offset, void *dst, size_t dst_count,
                        size_t dst_offset, size_t count, tutti_type type, tutti_op op);

/* The same for buffers of any kind, ordered on `stream`. */
tutti_status tutti_fold_on(const void *src, size_t src_count, size_t src_offset, void *dst, size_t dst_count,
                           size_t dst_offset, size_t count, tutti_type type, tutti_op op, tutti_memory memory,
                           void *stream);

/* ---- Communicators ---- */

typedef struct tutti_comm tutti_comm;
typedef struct tutti_request tutti_request;

/* Plain bytes: send them by any means. They hold a secret, and whoever has them can join. */
typedef struct {
    char internal[128];
} tutti_id;

#define TUTTI_ID_HEX_BYTES 257 /* 256 digits and a terminator */
#define TUTTI_MAX_RANKS 65536
#define TUTTI_FOREVER (-1)
#define TUTTI_NO_COLOR (-1)

/* A flag: a caller that waits sleeps for 0.1 ms at most, so that its `idle` keeps running. */
#define TUTTI_RESTLESS 1

/* Start from TUTTI_OPTIONS_INIT; a zero field means its default. Splits inherit all but the name. */
typedef struct {
    size_t size;        /* sizeof(tutti_options) */
    const char *name;   /* shown in messages; "world" */
    int64_t timeout_ms; /* how long a call may wait without progress, or TUTTI_FOREVER; $TUTTI_TIMEOUT */
    const char *tune;   /* forces algorithms, alike on all ranks; $TUTTI_TUNE */
    /* Runs now and then in a caller's thread while that waits. Returning true aborts what it waits for. */
    bool (*idle)(void *context);
    void *idle_context;
    uint64_t flags;
    tutti_memory memory; /* of the buffers of calls whose request names no kind; host */
} tutti_options;

#define TUTTI_OPTIONS_INIT                                                                                             \
    {                                                                                                                  \
        sizeof(tutti_options), NULL, 0, NULL, NULL, NULL, 0, TUTTI_MEMORY_DEFAULT                                      \
    }

/* An id serves one join. Its creator need not be a rank, but must live until all ranks have joined. */
tutti_status tutti_id_create(tutti_id *id);
tutti_status tutti_id_create_local(tutti_id *id); /* for ranks on this host alone; opens no TCP port */
tutti_status tutti_id_to_hex(const tutti_id *id, char hex[TUTTI_ID_HEX_BYTES]);
tutti_status tutti_id_from_hex(const char *hex, tutti_id *id);

/* Join, split, dup, shrink, agree and destroy block, or take part in a group, whose end stores their results. */
tutti_status tutti_comm_join(const tutti_id *id, int rank, int size, const tutti_options *options, tutti_comm **comm);

/* Joins the ranks that a launcher started. Without a launcher, gives a world of one. */
tutti_status tutti_comm_from_env(const tutti_options *options, tutti_comm **comm);

/* Makes all `size` ranks in this process. Give each a thread, or let one thread call for all inside a group. */
tutti_status tutti_comm_local(int size, const tutti_options *options, tutti_comm *comms[]);

/* Ranks of one colour form a part, ordered by key and then by rank. TUTTI_NO_COLOR gives a null part. */
tutti_status tutti_comm_split(tutti_comm *comm, int color, int key, tutti_comm **part);
tutti_status tutti_comm_dup(tutti_comm *comm, tutti_comm **copy);

/* Gives all survivors the same communicator, in their old order, without the ranks that died or left and without
 * those that any caller excludes. Works on a failed communicator, and fails a healthy one. Destroy `comm` as usual. */
tutti_status tutti_comm_shrink(tutti_comm *comm, const int *also_exclude, int count, tutti_comm **survivors);

/* Replaces `value` with the least of the survivors' values, the same on all of them. Works on a failed communicator. */
tutti_status tutti_comm_agree(tutti_comm *comm, int64_t *value);

/* Fails the pending and later calls of every rank, with `reason` in their message. Waits for nobody. */
tutti_status tutti_comm_abort(tutti_comm *comm, const char *reason);

/* TUTTI_OK, or the failure that ended the communicator. After one, only shrink, agree and destroy work. */
tutti_status tutti_comm_check(tutti_comm *comm);

/* Finishes this rank's pending collectives and sends, cancels its unmatched receives, and frees `comm`, which may be
 * null. Does not wait for other ranks to destroy. Reports a disagreement that no earlier call has reported. */
tutti_status tutti_comm_destroy(tutti_comm *comm);

/* -1 for a null communicator. */
int tutti_rank(const tutti_comm *comm);
int tutti_size(const tutti_comm *comm);

/* The number of hosts that hold the ranks. */
int tutti_host_count(const tutti_comm *comm);

/* ---- Operators of your own ---- */

/* Sets right[i] = left[i] op right[i]. `left` comes from the lower ranks, so the operator need not commute.
 * May run on any thread, and must not call the library but for tutti_comm_abort(), after which no rank sees `right`. */
typedef void tutti_op_function(const void *left, void *right, size_t count, void *context);

/* An operator belongs to one rank's communicator. Call with TUTTI_OPAQUE or with a type of `element_bytes` bytes. */
tutti_status tutti_op_create(tutti_comm *comm, tutti_op_function *function, void *context, size_t element_bytes,
                             tutti_op *op);

/* Sums after multiplying this rank's elements by `*scalar`, one element of `type`. Ranks' scalars may differ. */
tutti_status tutti_op_create_premul_sum(tutti_comm *comm, const void *scalar, tutti_type type, tutti_op *op);

/* Calls that were already made keep working. Destroying a communicator destroys its operators. */
tutti_status tutti_op_destroy(tutti_comm *comm, tutti_op op);

/* ---- Memory ---- */

/* Zeroed, page-aligned memory that this host's ranks read in place, in `comm` and in every communicator that descends
 * from the same join. To any other it is ordinary memory. Not collective. It stays valid after `comm` is destroyed. */
tutti_status tutti_alloc(tutti_comm *comm, size_t bytes, void **memory);
tutti_status tutti_free(void *memory);

/* ---- Requests ---- */

typedef enum {
    TUTTI_NONBLOCKING, /* a call starts and returns */
    TUTTI_PERSISTENT,  /* a call is recorded, and each tutti_request_start() runs it; ranks record in the same order */
    TUTTI_BLOCKING,    /* a call finishes before it returns; for its own timeout or statistics */
} tutti_mode;

/* Start from TUTTI_REQUEST_OPTIONS_INIT; a zero field means its default. */
typedef struct {
    size_t size; /* sizeof(tutti_request_options) */
    tutti_mode mode;
    int64_t timeout_ms; /* replaces the communicator's */
    /* Runs once per run, on any thread, before the request counts as finished; tutti_last_error() describes `status`.
     * It may start other requests, but must not block, nor use its own request. */
    void (*callback)(tutti_status status, void *context);
    void *callback_context;
    tutti_memory memory; /* of its calls' buffers; the communicator's */
    void *stream;        /* that orders its calls on CUDA buffers; the default stream */
} tutti_request_options;

#define TUTTI_REQUEST_OPTIONS_INIT                                                                                     \
    {                                                                                                                  \
        sizeof(tutti_request_options), TUTTI_NONBLOCKING, 0, NULL, NULL, TUTTI_MEMORY_DEFAULT, NULL                    \
    }

/* A request carries one call or group at a time, and can carry another once that has finished. It takes calls on
 * `comm` alone or, if that is null, on any communicator. One thread uses it at a time. */
tutti_status tutti_request_create(tutti_comm *comm, const tutti_request_options *options, tutti_request **request);
tutti_status tutti_request_start(tutti_request *request);

/* Replaces the kind and the stream of a request that is not running, also for what it has recorded. */
tutti_status tutti_request_set_stream(tutti_request *request, tutti_memory memory, void *stream);

/* These three return the call's status once it has finished, and TUTTI_OK for an unused request.
 * TUTTI_PENDING leaves it running. A call also finishes in the background when nobody tests or waits. */
tutti_status tutti_request_test(tutti_request *request);
tutti_status tutti_request_wait(tutti_request *request);
tutti_status tutti_request_wait_for(tutti_request *request, int64_t timeout_ms);

/* Waits for a running call, then frees `request`, which may be null. */
tutti_status tutti_request_destroy(tutti_request *request);

/* Calls between start and end, on any communicators, start together at the outermost end and advance together.
 * The end finishes when all have, with the first failure. A null request blocks. Groups belong to their thread.
 * A call that was refused inside the group is left out of it, and the end reports that too.
 * A call with a request of its own takes that one's kind of memory and stream, and the others take the end's. */
tutti_status tutti_group_start(void);
tutti_status tutti_group_end(tutti_request *request);

/* ---- Statistics ---- */

typedef struct {
    const char *algorithm; /* of the last call; static strings */
    const char *transport;
    uint64_t calls;
    uint64_t steps;          /* rounds of communication */
    uint64_t bytes_sent;     /* payload that other ranks took from this one */
    uint64_t bytes_received; /* payload that this rank took from others */
    uint64_t folds;          /* operator applications on this rank, per element */
} tutti_stats;

/* A request's last finished run, and the totals of a communicator's finished calls. */
tutti_status tutti_request_stats(const tutti_request *request, tutti_stats *stats);
tutti_status tutti_comm_stats(tutti_comm *comm, tutti_stats *stats);

/* ---- Collectives ----
 *
 * A null request blocks. Until a call has finished its buffers are the library's; `src` is only read.
 * Each call names its in-place form; any other overlap of `src` and `dst` is TUTTI_INVALID_ARGUMENT.
 * In the `v` forms, arrays have an entry per rank and may be freed on return; null offsets pack blocks in rank order.
 * A refused call counts as a call: ranks that made it validly fail, and if all refused it the communicator goes on. */

/* For a binding that finds fault with a call's arguments itself: refuses the collective that it would have made, such
 * as "allreduce", so that the other ranks hear `reason`. Returns TUTTI_INVALID_ARGUMENT. */
tutti_status tutti_refuse(tutti_comm *comm, const char *name, const char *reason);

/* Block `index` of `length` elements cut into `parts`, of which the first `length % parts` take one more. */
tutti_status tutti_block(size_t length, int parts, int index, size_t *offset, size_t *count);

tutti_status tutti_barrier(tutti_comm *comm, tutti_request *request);

/* Copies the root's `src` to every `dst`; other ranks' `src` is ignored. In place when src == dst. */
tutti_status tutti_broadcast(tutti_comm *comm, const void *src, void *dst, size_t count, tutti_type type, int root,
                             tutti_request *request);

/* Folds `count` elements from every rank into the root's `dst`; other ranks' is ignored. In place when src == dst. */
tutti_status tutti_reduce(tutti_comm *comm, const void *src, void *dst, size_t count, tutti_type type, tutti_op op,
                          int root, tutti_request *request);

/* Folds `count` elements from every rank into `dst` on every rank. In place when src == dst. */
tutti_status tutti_allreduce(tutti_comm *comm, const void *src, void *dst, size_t count, tutti_type type, tutti_op op,
                             tutti_request *request);

/* Rank r gets the fold of ranks 0..r (scan) or 0..r-1 (exscan, which ignores rank 0's `dst`).
 * In place when src == dst. */
tutti_status tutti_scan(tutti_comm *comm, const void *src, void *dst, size_t count, tutti_type type, tutti_op op,
                        tutti_request *request);
tutti_status tutti_exscan(tutti_comm *comm, const void *src, void *dst, size_t count, tutti_type type, tutti_op op,
                          tutti_request *request);

/* `src` holds a block per rank, packed; rank r gets the fold of everyone's block r.
 * In place when dst == src, or when `dst` is this rank's block of `src`. */
tutti_status tutti_reduce_scatter(tutti_comm *comm, const void *src, void *dst, size_t count, tutti_type type,
                                  tutti_op op, tutti_request *request);
tutti_status tutti_reduce_scatterv(tutti_comm *comm, const void *src, void *dst, const size_t *counts, tutti_type type,
                                   tutti_op op, tutti_request *request);

/* Rank r's `src` becomes block r of every `dst`. In place when `src` is this rank's block of `dst`. */
tutti_status tutti_allgather(tutti_comm *comm, const void *src, void *dst, size_t count, tutti_type type,
                             tutti_request *request);
tutti_status tutti_allgatherv(tutti_comm *comm, const void *src, size_t src_count, void *dst, const size_t *dst_counts,
                              const size_t *dst_offsets, tutti_type type, tutti_request *request);

/* As allgather, into the root's `dst` alone. Other ranks' `dst` and arrays are ignored. */
tutti_status tutti_gather(tutti_comm *comm, const void *src, void *dst, size_t count, tutti_type type, int root,
                          tutti_request *request);
tutti_status tutti_gatherv(tutti_comm *comm, const void *src, size_t src_count, void *dst, const size_t *dst_counts,
                           const size_t *dst_offsets, tutti_type type, int root, tutti_request *request);

/* Block r of the root's `src` becomes rank r's `dst`. Other ranks' `src` and arrays are ignored.
 * In place when the root's `dst` is its block of `src`. */
tutti_status tutti_scatter(tutti_comm *comm, const void *src, void *dst, size_t count, tutti_type type, int root,
                           tutti_request *request);
tutti_status tutti_scatterv(tutti_comm *comm, const void *src, const size_t *src_counts, const size_t *src_offsets,
                            void *dst, size_t dst_count, tutti_type type, int root, tutti_request *request);

/* Block j of rank i's `src` becomes block i of rank j's `dst`.
 * In place when src == dst, with the same counts and offsets on both sides. */
tutti_status tutti_alltoall(tutti_comm *comm, const void *src, void *dst, size_t count, tutti_type type,
                            tutti_request *request);
tutti_status tutti_alltoallv(tutti_comm *comm, const void *src, const size_t *src_counts, const size_t *src_offsets,
                             void *dst, const size_t *dst_counts, const size_t *dst_offsets, tutti_type type,
                             tutti_request *request);

/* ---- Messages ---- */

#define TUTTI_ANY_SOURCE (-1)

typedef struct {
    int source;
    size_t count; /* as sent, also when that was too many */
} tutti_envelope;

/* Messages from one rank with one tag arrive in order, whatever collectives lie between them. A send may wait for its
 * receive, so give one of a pair a request, or group them. */
tutti_status tutti_send(tutti_comm *comm, const void *src, size_t count, tutti_type type, int peer, uint64_t tag,
                        tutti_request *request);

/* Takes a message of up to `count` elements, and fills `envelope`, if given, when it finishes. A longer message is
 * TUTTI_TRUNCATED and one of another type TUTTI_MISMATCH: it is dropped, `dst` is untouched, and `comm` goes on. */
tutti_status tutti_recv(tutti_comm *comm, void *dst, size_t count, tutti_type type, int peer, uint64_t tag,
                        tutti_envelope *envelope, tutti_request *request);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

/* ---- Calls that take the type from their pointers ----
 *
 * TUTTI_TYPE_OF(pointer) is a constant, and does not evaluate `pointer`. A pointer to any other type does not compile.
 * In C++, overload tutti_type_of() beside a type of your own, such as a 16-bit float, to add it. */

/* clang-format off */
#define TUTTI_EACH_TYPE_(row)                                                                                          \
    row(bool, TUTTI_BOOL) row(char, (char)-1 > 0 ? TUTTI_U8 : TUTTI_I8) row(signed char, TUTTI_I8)                     \
    row(unsigned char, TUTTI_U8) row(short, TUTTI_I16) row(unsigned short, TUTTI_U16) row(int, TUTTI_I32)              \
    row(unsigned, TUTTI_U32) row(long, TUTTI_I64) row(unsigned long, TUTTI_U64) row(long long, TUTTI_I64)              \
    row(unsigned long long, TUTTI_U64) row(float, TUTTI_F32) row(double, TUTTI_F64)                                    \
    row(tutti_i16_loc, TUTTI_I16_LOC) row(tutti_i32_loc, TUTTI_I32_LOC) row(tutti_i64_loc, TUTTI_I64_LOC)              \
    row(tutti_f32_loc, TUTTI_F32_LOC) row(tutti_f64_loc, TUTTI_F64_LOC)

#ifdef __cplusplus
extern "C++" {
#include <complex>
#define TUTTI_OVERLOAD_(element, type) constexpr tutti_type tutti_type_of(const element *) { return type; }
TUTTI_EACH_TYPE_(TUTTI_OVERLOAD_)
TUTTI_OVERLOAD_(std::complex<float>, TUTTI_C64)
TUTTI_OVERLOAD_(std::complex<double>, TUTTI_C128)
}
#define TUTTI_TYPE_OF(pointer) tutti_type_of(static_cast<decltype(+(pointer))>(nullptr))
#else
#define TUTTI_CHOICE_(element, type) element: (type), /* NOLINT(bugprone-macro-parentheses) */
#define TUTTI_TYPE_OF(pointer)                                                                                         \
    ((tutti_type)_Generic(*(pointer), TUTTI_EACH_TYPE_(TUTTI_CHOICE_) float _Complex: TUTTI_C64,                       \
                          double _Complex: TUTTI_C128))
#endif
/* clang-format on */

/* Two pointers to different types do not compile. One of them may be NULL or nullptr. */
#define TUTTI_TYPE_OF_BOTH(src, dst) TUTTI_TYPE_OF(true ? (src) : (dst)) /* NOLINT(bugprone-branch-clone) */

/* Each is its namesake without the `type` argument. */
#define tutti_broadcast_typed(comm, src, dst, count, root, request)                                                    \
    tutti_broadcast(comm, src, dst, count, TUTTI_TYPE_OF_BOTH(src, dst), root, request)
#define tutti_reduce_typed(comm, src, dst, count, op, root, request)                                                   \
    tutti_reduce(comm, src, dst, count, TUTTI_TYPE_OF_BOTH(src, dst), op, root, request)
#define tutti_allreduce_typed(comm, src, dst, count, op, request)                                                      \
    tutti_allreduce(comm, src, dst, count, TUTTI_TYPE_OF_BOTH(src, dst), op, request)
#define tutti_scan_typed(comm, src, dst, count, op, request)                                                           \
    tutti_scan(comm, src, dst, count, TUTTI_TYPE_OF_BOTH(src, dst), op, request)
#define tutti_exscan_typed(comm, src, dst, count, op, request)                                                         \
    tutti_exscan(comm, src, dst, count, TUTTI_TYPE_OF_BOTH(src, dst), op, request)
#define tutti_reduce_scatter_typed(comm, src, dst, count, op, request)                                                 \
    tutti_reduce_scatter(comm, src, dst, count, TUTTI_TYPE_OF_BOTH(src, dst), op, request)
#define tutti_reduce_scatterv_typed(comm, src, dst, counts, op, request)                                               \
    tutti_reduce_scatterv(comm, src, dst, counts, TUTTI_TYPE_OF_BOTH(src, dst), op, request)
#define tutti_allgather_typed(comm, src, dst, count, request)                                                          \
    tutti_allgather(comm, src, dst, count, TUTTI_TYPE_OF_BOTH(src, dst), request)
#define tutti_allgatherv_typed(comm, src, src_count, dst, dst_counts, dst_offsets, request)                            \
    tutti_allgatherv(comm, src, src_count, dst, dst_counts, dst_offsets, TUTTI_TYPE_OF_BOTH(src, dst), request)
#define tutti_gather_typed(comm, src, dst, count, root, request)                                                       \
    tutti_gather(comm, src, dst, count, TUTTI_TYPE_OF_BOTH(src, dst), root, request)
#define tutti_gatherv_typed(comm, src, src_count, dst, dst_counts, dst_offsets, root, request)                         \
    tutti_gatherv(comm, src, src_count, dst, dst_counts, dst_offsets, TUTTI_TYPE_OF_BOTH(src, dst), root, request)
#define tutti_scatter_typed(comm, src, dst, count, root, request)                                                      \
    tutti_scatter(comm, src, dst, count, TUTTI_TYPE_OF_BOTH(src, dst), root, request)
#define tutti_scatterv_typed(comm, src, src_counts, src_offsets, dst, dst_count, root, request)                        \
    tutti_scatterv(comm, src, src_counts, src_offsets, dst, dst_count, TUTTI_TYPE_OF_BOTH(src, dst), root, request)
#define tutti_alltoall_typed(comm, src, dst, count, request)                                                           \
    tutti_alltoall(comm, src, dst, count, TUTTI_TYPE_OF_BOTH(src, dst), request)
#define tutti_alltoallv_typed(comm, src, src_counts, src_offsets, dst, dst_counts, dst_offsets, request)               \
    tutti_alltoallv(comm, src, src_counts, src_offsets, dst, dst_counts, dst_offsets, TUTTI_TYPE_OF_BOTH(src, dst),    \
                    request)
#define tutti_fold_typed(src, src_count, src_offset, dst, dst_count, dst_offset, count, op)                            \
    tutti_fold(src, src_count, src_offset, dst, dst_count, dst_offset, count, TUTTI_TYPE_OF_BOTH(src, dst), op)
#define tutti_send_typed(comm, src, count, peer, tag, request)                                                         \
    tutti_send(comm, src, count, TUTTI_TYPE_OF(src), peer, tag, request)
#define tutti_recv_typed(comm, dst, count, peer, tag, envelope, request)                                               \
    tutti_recv(comm, dst, count, TUTTI_TYPE_OF(dst), peer, tag, envelope, request)

#endif
