/* A call in flight. Whichever thread waits for it advances it.
 *
 * PyTorch may hold the GIL while it takes any lock here, so nothing that needs the GIL, such as letting go of a tensor,
 * happens under one; except under `driving_`, which such callers only try. */
#pragma once

#include "courier.h"
#include "stream.h"

#include <ATen/record_function.h>
#include <torch/csrc/distributed/c10d/Work.hpp>

#include <list>

namespace tutti_torch
{

using c10::intrusive_ptr;
using c10::ivalue::Future;

struct CallKind {
    c10d::OpType type;
    const char *title; /* of its event in the profiler */
    const char *name;  /* in the library */
};

class Work;

/* Keeps a backend's unfinished calls, and so their tensors, for callers that drop their handles. */
class Pending final : public Predecessors
{
  public:
    using List = std::list<intrusive_ptr<Work>>;

    List::iterator add(intrusive_ptr<Work> work);

    /* The caller has a reference of its own. */
    void remove(List::iterator place);

    void await_users(const at::Tensor &tensor, bool copied) override;

    /* Looks at a few in turn, so that those that nobody waits for do not pile up. */
    void sweep();

    /* For calls that the library is known to have finished. */
    void settle(bool messages_too);

    const std::shared_ptr<Courier> courier = std::make_shared<Courier>();

  private:
    intrusive_ptr<Work> next_if_dropped();
    template <typename Wanted> std::vector<intrusive_ptr<Work>> select(Wanted wanted);

    std::mutex mutex_;
    List works_;
    std::atomic<size_t> count_ = 0;
    std::atomic<size_t> lagging_count_ = 0;
};

class Work final : public c10d::Work
{
  public:
    Work(int rank, CallKind kind, at::TensorList inputs, uint64_t number, std::shared_ptr<Pending> pending)
        : c10d::Work(rank, kind.type, at::hasCallbacks() ? kind.title : nullptr,
                     at::hasCallbacks() ? std::optional(inputs.vec()) : std::nullopt),
          operands(*pending), number_(number), pending_(std::move(pending))
    {
    }

    ~Work() override
    {
        tutti_request_destroy(request_);
    }

    void prepare(at::Device device, bool overlaps, int64_t timeout_ms)
    {
        tutti_request_options options = TUTTI_REQUEST_OPTIONS_INIT;
        options.timeout_ms = timeout_ms;
        if (!device.is_cpu()) {
            TORCH_CHECK_VALUE(device.is_cuda(), "Tutti takes tensors on the CPU and on CUDA devices, not on ", device);
            options.memory = TUTTI_MEMORY_CUDA;
            options.stream = stream_.emplace(device, overlaps).stream().native_handle();
        }
        check(tutti_request_create(nullptr, &options, &request_));
    }

    /* `start(request)` is the library's call on the operands. */
    template <typename Start> void launch(const Start &start)
    {
        if (stream_)
            stream_->begin(operands);
        check(start(request_));
        place_ = pending_->add(self());
    }

    /* Waits for the call's end for at most `timeout_ms`, and returns whether that has come. */
    bool advance(int64_t timeout_ms)
    {
        if (ended_)
            return true;
        std::unique_lock lock(driving_, std::try_to_lock);
        if (!lock && (timeout_ms == 0 || !lock.try_lock_for(turn(timeout_ms))))
            return false;
        if (ended_)
            return true;
        tutti_status status = tutti_request_wait_for(request_, timeout_ms);
        if (status != TUTTI_PENDING)
            end(status);
        return ended_;
    }

    void await()
    {
        while (!advance(TUTTI_FOREVER))
            continue;
    }

    bool wait(milliseconds timeout) override
    {
        Clock::time_point deadline = timeout > kNoTimeout ? Clock::now() + timeout : Clock::time_point::max();
        for (int64_t left_ms = timeout > kNoTimeout ? timeout.count() : TUTTI_FOREVER; !advance(left_ms);) {
            interrupted();
            throw_interruption();
            if (left_ms != TUTTI_FOREVER)
                left_ms = std::chrono::ceil<milliseconds>(deadline - Clock::now()).count();
            TORCH_CHECK_WITH(DistBackendError, Clock::now() < deadline, "Tutti: timeout in wait() after ",
                             timeout.count(), " ms; the call goes on");
        }
        throw_interruption();
        if (intrusive_ptr<Future> future = promised(); future && !Courier::has_stopped())
            future->wait();
        /* The base class throws a failure. */
        return c10d::Work::wait(kNoTimeout);
    }

    void precede_caller() const
    {
        if (stream_ && ended_)
            stream_->precede_caller();
    }

    void synchronize() override
    {
        precede_caller();
        c10d::Work::synchronize();
    }

    bool isCompleted() override
    {
        if (intrusive_ptr<Future> future = promised(); future ? !future->completed() : !advance(0))
            return false;
        return !stream_ || stream_->has_drained();
    }

    intrusive_ptr<Future> getFuture() override
    {
        std::unique_lock lock(mutex_);
        if (future_)
            return future_;
        std::vector<at::Device> devices;
        if (stream_)
            devices.push_back(stream_->stream().device());
        future_ = c10::make_intrusive<Future>(c10::ListType::ofTensors(), std::move(devices));
        lock.unlock();
        if (Courier::has_stopped())
            await();
        if (advance(0)) {
            deliver();
        } else {
            /* Collectives end in order, and a message at any time. */
            auto courier = is_message() ? std::make_shared<Courier>() : pending_->courier;
            courier->add({[this] { await(); }, [work = self()] { work->deliver(); }});
        }
        return future_;
    }

    Tensors result() override
    {
        TORCH_CHECK(advance(0), "Tutti: the call has no result yet: wait for it first");
        synchronize();
        return operands.results();
    }

    int sourceRank() const override
    {
        TORCH_CHECK(ended_ && envelope.source >= 0, "Tutti: only a receive that has finished has a source");
        return envelope.source;
    }

    uint64_t getSequencenumber() const override
    {
        return number_;
    }

    bool is_message() const
    {
        return c10d::isP2POp(opType_);
    }

    Operands operands;
    tutti_envelope envelope = {TUTTI_ANY_SOURCE, 0};

  private:
    /* How long to wait for another thread that is advancing the call. */
    static milliseconds turn(int64_t timeout_ms)
    {
        return timeout_ms == TUTTI_FOREVER ? SIGNAL_PERIOD : std::min(SIGNAL_PERIOD, milliseconds(timeout_ms));
    }

    intrusive_ptr<Work> self()
    {
        return intrusive_ptr<Work>::unsafe_reclaim_from_nonowning(this);
    }

    intrusive_ptr<Future> promised() const
    {
        std::lock_guard lock(mutex_);
        return future_;
    }

    void end(tutti_status status)
    {
        std::exception_ptr failure;
        try {
            if (status != TUTTI_OK)
                throw failure_of(status);
            if (stream_)
                stream_->end(operands);
            else
                operands.write_back();
        } catch (const std::exception &) {
            failure = std::current_exception();
        }
        finish(failure);
        ended_ = true;
        pending_->remove(place_);
    }

    void deliver()
    {
        if (std::exception_ptr failure = exception()) {
            future_->setError(failure);
            return;
        }
        /* A future makes its users follow the stream that is current now. */
        c10::OptionalStreamGuard guard(stream_ ? std::optional(stream_->stream()) : std::nullopt);
        future_->markCompleted(operands.results());
    }

    const uint64_t number_;
    const std::shared_ptr<Pending> pending_;
    Pending::List::iterator place_;
    tutti_request *request_ = nullptr;
    std::optional<CallStream> stream_;
    std::timed_mutex driving_;
    std::atomic<bool> ended_ = false;
    intrusive_ptr<Future> future_;
};

inline Pending::List::iterator Pending::add(intrusive_ptr<Work> work)
{
    std::lock_guard lock(mutex_);
    count_++;
    lagging_count_ += work->operands.lags();
    return works_.insert(works_.end(), std::move(work));
}

inline void Pending::remove(List::iterator place)
{
    std::lock_guard lock(mutex_);
    count_--;
    lagging_count_ -= (*place)->operands.lags();
    works_.erase(place);
}

inline intrusive_ptr<Work> Pending::next_if_dropped()
{
    std::lock_guard lock(mutex_);
    if (works_.empty())
        return nullptr;
    works_.splice(works_.end(), works_, works_.begin());
    return works_.back().use_count() == 1 ? works_.back() : nullptr;
}

inline void Pending::sweep()
{
    for (int looks = 0; looks < 2 && count_; looks++)
        if (intrusive_ptr<Work> work = next_if_dropped())
            work->advance(0);
}

template <typename Wanted> std::vector<intrusive_ptr<Work>> Pending::select(Wanted wanted)
{
    std::vector<intrusive_ptr<Work>> chosen;
    std::lock_guard lock(mutex_);
    std::ranges::copy_if(works_, std::back_inserter(chosen), [&](const auto &work) { return wanted(*work); });
    return chosen;
}

inline void Pending::settle(bool messages_too)
{
    if (!count_)
        return;
    for (const auto &finished : select([&](const Work &work) { return messages_too || !work.is_message(); }))
        finished->await();
}

inline void Pending::await_users(const at::Tensor &tensor, bool copied)
{
    if (copied ? !count_ : !lagging_count_)
        return;
    auto conflicts = [&](const Work &work) {
        return !work.is_message() && (copied || work.operands.lags()) && work.operands.shares_storage(tensor);
    };
    for (const auto &earlier : select(conflicts)) {
        earlier->await();
        earlier->precede_caller();
    }
}

/* Several calls behind one handle. */
class Bundle final : public c10d::Work
{
  public:
    Bundle(int rank, std::vector<intrusive_ptr<c10d::Work>> parts)
        : Work(rank, c10d::OpType::COALESCED), parts_(std::move(parts))
    {
    }

    bool wait(milliseconds timeout) override
    {
        return std::ranges::all_of(parts_, [&](const auto &part) { return part->wait(timeout); });
    }

    bool isCompleted() override
    {
        return std::ranges::all_of(parts_, [](const auto &part) { return part->isCompleted(); });
    }

    intrusive_ptr<Future> getFuture() override
    {
        c10::List<intrusive_ptr<Future>> futures(c10::FutureType::create(c10::ListType::ofTensors()));
        for (const auto &part : parts_)
            futures.push_back(part->getFuture());
        return c10::collectAll(futures);
    }

  private:
    const std::vector<intrusive_ptr<c10d::Work>> parts_;
};

} // namespace tutti_torch
