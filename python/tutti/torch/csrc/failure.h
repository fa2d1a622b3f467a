/* The library's failures as PyTorch's exceptions, and Ctrl-C. */
#pragma once

#include <c10/util/Exception.h>
#include <pybind11/pybind11.h>
#include <tutti.h>

#include <chrono>
#include <unistd.h>

namespace tutti_torch
{

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;
using std::chrono_literals::operator""ms;

constexpr milliseconds SIGNAL_PERIOD = 100ms;

/* What this thread's SIGINT handler raised, until a call throws it. */
inline thread_local std::exception_ptr interruption;

/* The handler is running inside a call, which it must not wait for. */
inline thread_local bool in_signal_handler;

/* Runs Python's handler if SIGINT has come, and returns whether that raised. Other signals wait until the call has
 * returned, since their handlers may want to make calls of their own. */
inline bool interrupted(void * = nullptr)
{
    thread_local Clock::time_point next_look;
    Clock::time_point now = Clock::now();
    if (now < next_look)
        return false;
    next_look = now + SIGNAL_PERIOD;
    if (gettid() != getpid() || !Py_IsInitialized())
        return false;
    pybind11::gil_scoped_acquire gil;
    if (!PyOS_InterruptOccurred())
        return false;
    PyErr_SetInterrupt();
    in_signal_handler = true;
    if (PyErr_CheckSignals())
        interruption = std::make_exception_ptr(pybind11::error_already_set());
    in_signal_handler = false;
    return interruption != nullptr;
}

inline void throw_interruption()
{
    if (interruption)
        std::rethrow_exception(std::exchange(interruption, nullptr));
}

/* This thread's last failure. */
inline c10::DistBackendError failure_of(tutti_status status)
{
    return {c10::str("Tutti: ", tutti_status_name(status), " in ", tutti_last_error()), nullptr};
}

inline void check(tutti_status status)
{
    if (status == TUTTI_OK)
        return;
    throw_interruption();
    throw failure_of(status);
}

} // namespace tutti_torch
