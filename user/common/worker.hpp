#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include "user/common/signals.hpp"

namespace weir {

/// A thread that does jobs in order. Its destructor waits until all are done.
template <typename Job>
class Worker {
public:
    /// `work` must not throw.
    explicit Worker(std::function<void(Job&)> work)
        : thread_([this, work = std::move(work)] { run(work); }) {}
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;

    ~Worker() {
        {
            const std::lock_guard lock(mutex_);
            closed_ = true;
        }
        changed_.notify_all();
        thread_.join();
    }

    /// Never waits. Returns false, and drops the job, if `limit` jobs are unfinished.
    bool offer(Job job, std::size_t limit) {
        const std::lock_guard lock(mutex_);
        if (jobs_.size() >= limit)
            return false;
        jobs_.push_back(std::move(job));
        changed_.notify_all();
        return true;
    }

    void wait_until_idle() {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [this] { return jobs_.empty(); });
    }

private:
    void run(const std::function<void(Job&)>& work) {
        leave_signals_to_others();
        std::unique_lock lock(mutex_);
        for (;;) {
            changed_.wait(lock, [this] { return closed_ || !jobs_.empty(); });
            if (jobs_.empty())
                return;
            Job& job = jobs_.front(); // A deque's elements stay in place while it grows.
            lock.unlock();
            work(job);
            lock.lock();
            jobs_.pop_front();
            changed_.notify_all();
        }
    }

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Job> jobs_;
    bool closed_ = false;
    std::thread thread_;
};

} // namespace weir
