/* A process group's communicator: its life, and how a call on it is run. */
#pragma once

#include "work.h"

#include <torch/csrc/distributed/c10d/Backend.hpp>

namespace tutti_torch
{

using Handle = intrusive_ptr<c10d::Work>;

class Group : public c10d::Backend
{
  public:
    /* `own_timeout` is that of `comm`, which the group now owns. */
    Group(tutti_comm *comm, milliseconds own_timeout)
        : Backend(tutti_rank(comm), tutti_size(comm)), own_timeout_(own_timeout), timeout_(own_timeout), comm_(comm)
    {
        init();
    }

    ~Group() override
    {
        close();
    }

    const std::string getBackendName() const override
    {
        return "tutti";
    }

    intrusive_ptr<Options> getBackendOptions() override
    {
        return c10::make_intrusive<Options>("tutti", timeout_);
    }

    uint64_t getSequenceNumberForGroup() override
    {
        return number_;
    }

    void setTimeout(milliseconds timeout) override
    {
        timeout_ = timeout;
    }

    c10d::ErrorType getError() override
    {
        std::lock_guard lock(life_);
        tutti_status status = comm_ ? tutti_comm_check(comm_) : TUTTI_OK;
        if (status == TUTTI_OK)
            return c10d::ErrorType::SUCCESS;
        return status == TUTTI_TIMEOUT ? c10d::ErrorType::TIMEOUT : c10d::ErrorType::COMM_ERROR;
    }

    void abort() override
    {
        fail(nullptr);
    }

    void shutdown() override
    {
        if (in_signal_handler)
            abort();
        else if (std::exception_ptr failure = close())
            std::rethrow_exception(failure);
    }

    /* Non-blocking calls advance together anyway, so this only gives them one handle. */
    void startCoalescing() override
    {
        std::lock_guard lock(life_);
        coalesced_.emplace();
    }

    Handle endCoalescing() override
    {
        std::lock_guard lock(life_);
        TORCH_CHECK(coalesced_, "Tutti: coalescing has not been started");
        return c10::make_intrusive<Bundle>(rank_, *std::exchange(coalesced_, std::nullopt));
    }

  protected:
    /* `describe(operands)` finds the call's buffers, and returns a function that starts it, given a request.
     * A call that is not asynchronous has no handle. */
    template <typename CallOptions, typename Describe>
    Handle collective(CallKind kind, at::TensorList inputs, const CallOptions &options, Describe describe)
    {
        std::unique_lock lock = take_turn();
        number_.store(number_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
        int64_t timeout_ms = request_timeout_ms(options.timeout);
        if (!options.asyncOp && !timeout_ms && device_of(inputs).is_cpu() && !at::hasCallbacks()) {
            Operands operands(*pending_);
            check(described(kind, describe, operands)(nullptr));
            operands.write_back();
            pending_->settle(false);
            return nullptr;
        }
        auto work = c10::make_intrusive<Work>(rank_, kind, inputs, number_, pending_);
        work->prepare(device_of(inputs), options.asyncOp, timeout_ms);
        work->launch(described(kind, describe, work->operands));
        if (options.asyncOp)
            return hand_out(std::move(work));
        work->wait(kNoTimeout);
        pending_->settle(false);
        return nullptr;
    }

    /* Messages lie outside the order of collectives, and must not wait for another thread's.
     * `start(buffer, type, envelope, request)` is the library's call. */
    template <typename Start>
    Handle message(CallKind kind, const at::Tensor &tensor, Use use, milliseconds timeout, Start start)
    {
        auto work = c10::make_intrusive<Work>(rank_, kind, tensor, number_, pending_);
        work->prepare(tensor.device(), true, request_timeout_ms(timeout));
        tutti_type type = work->operands.moved(tensor);
        Buffer buffer = work->operands.buffer(tensor, use);
        work->operands.report(tensor);
        {
            std::lock_guard lock(life_);
            check_alive();
            work->launch([&](tutti_request *request) { return start(buffer, type, &work->envelope, request); });
        }
        return hand_out(std::move(work));
    }

    void fail(const char *reason)
    {
        std::lock_guard lock(life_);
        if (comm_)
            tutti_comm_abort(comm_, reason);
    }

    /* A new communicator from `derive(&child)`, which may be null. */
    template <typename Derive> tutti_comm *offspring(Derive derive)
    {
        std::unique_lock lock = take_turn();
        tutti_comm *child = nullptr;
        check(derive(&child));
        return child;
    }

    const milliseconds own_timeout_;
    std::atomic<milliseconds> timeout_;
    tutti_comm *comm_; /* for the functions that are passed to those above */

  private:
    static at::Device device_of(at::TensorList inputs)
    {
        return inputs.empty() ? at::kCPU : inputs.front().device();
    }

    /* The other ranks hear why this one refuses, and do not take its next call for this one. */
    template <typename Describe> auto described(CallKind kind, Describe &describe, Operands &operands)
    {
        try {
            return describe(operands);
        } catch (const c10::Error &error) {
            tutti_refuse(comm_, kind.name, error.msg().c_str());
            throw;
        }
    }

    void check_alive() const
    {
        TORCH_CHECK_WITH(DistBackendError, comm_, "Tutti: this process group has been destroyed");
    }

    std::unique_lock<std::mutex> take_turn()
    {
        TORCH_CHECK(!in_signal_handler, "Tutti: a SIGINT handler cannot make a collective while it interrupts a call");
        std::unique_lock lock(order_);
        check_alive();
        return lock;
    }

    /* 0 for the communicator's own. */
    int64_t request_timeout_ms(milliseconds asked) const
    {
        milliseconds timeout = asked == c10d::kUnsetTimeout ? timeout_.load() : asked;
        return timeout == own_timeout_ ? 0 : std::max<int64_t>(timeout.count(), 1);
    }

    Handle hand_out(Handle work)
    {
        pending_->sweep();
        std::lock_guard lock(life_);
        if (coalesced_)
            coalesced_->push_back(work);
        return work;
    }

    /* Returns a disagreement that no call has reported. */
    std::exception_ptr close()
    {
        std::lock_guard turn(order_);
        std::unique_lock lock(life_);
        tutti_comm *comm = std::exchange(comm_, nullptr);
        lock.unlock();
        tutti_status status = tutti_comm_destroy(comm);
        std::exception_ptr failure = status == TUTTI_MISMATCH ? std::make_exception_ptr(failure_of(status)) : nullptr;
        pending_->settle(true);
        return interruption ? std::exchange(interruption, nullptr) : failure;
    }

    std::mutex order_;                 /* held to start a collective, and throughout a blocking one */
    std::mutex life_;                  /* never held for long; with `order_`, needed to change `comm_` */
    std::atomic<uint64_t> number_ = 0; /* of the last collective */
    std::optional<std::vector<Handle>> coalesced_;
    const std::shared_ptr<Pending> pending_ = std::make_shared<Pending>();
};

} // namespace tutti_torch
