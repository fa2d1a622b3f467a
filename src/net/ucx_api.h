/* UCX, loaded when a job asks for it, so that one binary serves machines with and without. */
#pragma once

#include "tutti.h"

#include <ucp/api/ucp.h>

#define UCX_FUNCTIONS(X)                                                                                               \
    X(ucp_init_version)                                                                                                \
    X(ucp_cleanup)                                                                                                     \
    X(ucp_worker_create)                                                                                               \
    X(ucp_worker_destroy)                                                                                              \
    X(ucp_worker_get_address)                                                                                          \
    X(ucp_worker_release_address)                                                                                      \
    X(ucp_worker_get_efd)                                                                                              \
    X(ucp_worker_arm)                                                                                                  \
    X(ucp_worker_progress)                                                                                             \
    X(ucp_ep_create)                                                                                                   \
    X(ucp_ep_flush_nbx)                                                                                                \
    X(ucp_ep_close_nbx)                                                                                                \
    X(ucp_tag_send_nbx)                                                                                                \
    X(ucp_tag_recv_nbx)                                                                                                \
    X(ucp_tag_recv_request_test)                                                                                       \
    X(ucp_request_check_status)                                                                                        \
    X(ucp_request_cancel)                                                                                              \
    X(ucp_request_free)                                                                                                \
    X(ucs_status_string)

#define UCX_POINTER(name) __typeof__(name) *(name);
typedef struct {
    UCX_FUNCTIONS(UCX_POINTER)
} ucx_api;

/* Filled by a successful ucx_load(). */
extern ucx_api ucx;

tutti_status ucx_load(void);
