/* Threads that complete futures. The library's own thread cannot: a future's callbacks take the GIL, and may block. */
#pragma once

#include <c10/util/thread_name.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <pthread.h>
#include <shared_mutex>
#include <thread>

namespace tutti_torch
{

/* Serves errands that end in the order of their coming. One thread awaits the oldest, and leaves the rest to another
 * before it delivers, so a callback may wait for a later future. */
class Courier : public std::enable_shared_from_this<Courier>
{
  public:
    struct Errand {
        std::function<void()> await;
        std::function<void()> deliver;
    };

    void add(Errand errand)
    {
        std::lock_guard lock(mutex_);
        errands_.push_back(std::move(errand));
        summon();
    }

    /* For the interpreter's exit, which would kill a thread that asks for the GIL. Waits for running deliveries. */
    static void stop_deliveries()
    {
        gate().lock();
        stopped_ = true;
    }

    /* Exit handlers that run later must deliver for themselves. */
    static bool has_stopped()
    {
        return stopped_;
    }

  private:
    static inline std::atomic<bool> stopped_ = false;
    static constexpr std::chrono::seconds PATIENCE{2};

    static std::shared_mutex &gate()
    {
        static std::shared_mutex *gate = [] {
            pthread_atfork(nullptr, nullptr, [] { gate = new std::shared_mutex; });
            return new std::shared_mutex;
        }();
        return *gate;
    }

    bool is_wanted() const
    {
        return !awaiting_ && !errands_.empty();
    }

    void summon()
    {
        if (!is_wanted())
            return;
        if (idle_count_) {
            wanted_.notify_one();
            return;
        }
        std::thread([self = shared_from_this()] { self->serve(); }).detach();
        idle_count_++;
    }

    void serve()
    {
        c10::setThreadName("tutti-futures");
        std::unique_lock lock(mutex_);
        while (wanted_.wait_for(lock, PATIENCE, [this] { return is_wanted(); })) {
            Errand errand = std::move(errands_.front());
            errands_.pop_front();
            idle_count_--;
            awaiting_ = true;
            lock.unlock();
            errand.await();
            lock.lock();
            awaiting_ = false;
            summon();
            lock.unlock();
            deliver(errand);
            lock.lock();
            idle_count_++;
        }
        idle_count_--;
    }

    static void deliver(Errand &errand)
    {
        std::shared_lock pass(gate());
        errand.deliver();
        /* Letting go of a tensor may take the GIL too. */
        errand = {};
    }

    std::mutex mutex_;
    std::condition_variable wanted_;
    std::deque<Errand> errands_;
    int idle_count_ = 0;
    bool awaiting_ = false;
};

} // namespace tutti_torch
