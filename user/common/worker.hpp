#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "user/common/signals.hpp"

namespace weir {

/// Set if a Worker's thread was abandoned while busy. The process must then skip destructors.
inline std::atomic<bool> worker_left_behind;

/// A thread that does jobs in order.
template <typename Job>
class Worker {
public:
    /// `work` must not throw. The destructor waits for all jobs. With `patience` it abandons the
    /// thread after that long, so `work` and the jobs must then own all that they use.
    explicit Worker(std::function<void(Job&)> work, std::optional<Duration> patience = {})
        : patience_(patience),
          thread_([queue = queue_, work = std::move(work)] { queue->run(work); }) {}
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;

    ~Worker() {
        std::unique_lock lock(queue_->mutex);
        queue_->closed = true;
        queue_->changed.notify_all();
        const bool stuck = patience_ && !queue_->changed.wait_for(lock, *patience_, [this] {
            return queue_->jobs.empty();
        });
        lock.unlock();
        if (stuck) {
            worker_left_behind = true;
            thread_.detach();
        } else {
            thread_.join();
        }
    }

    /// Never waits. Returns false, and drops the job, if `limit` jobs are unfinished.
    bool offer(Job job, std::size_t limit) {
        const std::lock_guard lock(queue_->mutex);
        if (queue_->jobs.size() >= limit)
            return false;
        queue_->jobs.push_back(std::move(job));
        queue_->changed.notify_all();
        return true;
    }

    /// The jobs that are unfinished.
    [[nodiscard]] std::size_t backlog() const {
        const std::lock_guard lock(queue_->mutex);
        return queue_->jobs.size();
    }

    void wait_until_idle() {
        std::unique_lock lock(queue_->mutex);
        queue_->changed.wait(lock, [this] { return queue_->jobs.empty(); });
    }

    /// Returns false if the deadline came first.
    bool wait_until_idle(SteadyTime deadline) {
        std::unique_lock lock(queue_->mutex);
        return queue_->changed.wait_until(lock, deadline, [this] { return queue_->jobs.empty(); });
    }

private:
    struct Queue {
        std::mutex mutex;
        std::condition_variable changed;
        std::deque<Job> jobs;
        bool closed = false;

        void run(const std::function<void(Job&)>& work) {
            leave_signals_to_others();
            std::unique_lock lock(mutex);
            for (;;) {
                changed.wait(lock, [this] { return closed || !jobs.empty(); });
                if (jobs.empty())
                    return;
                Job& job = jobs.front(); // A deque's elements stay in place while it grows.
                lock.unlock();
                work(job);
                lock.lock();
                jobs.pop_front();
                changed.notify_all();
            }
        }
    };

    std::shared_ptr<Queue> queue_ = std::make_shared<Queue>();
    std::optional<Duration> patience_;
    std::thread thread_;
};

} // namespace weir
