#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "user/common/worker.hpp"

namespace weir::sensor {

/// Live traffic does not wait for a slow disk; a capture file does.
enum class RunMode { live, replay };

/// Does jobs that may block, in order: when live on a thread of its own, else at once.
class JobQueue {
public:
    using Job = std::function<void()>;

    /// `backlog_limit` is in whatever unit the weights of jobs are.
    JobQueue(RunMode mode, std::size_t backlog_limit) : backlog_limit_(backlog_limit) {
        if (mode == RunMode::live)
            worker_.emplace([](Job& job) { job(); });
    }

    /// Never refuses. Use it only for the sequel of an offered job, so that the backlog stays
    /// bounded.
    void post(Job job, std::size_t weight = 1) {
        if (!worker_)
            return job();
        backlog_ += weight;
        worker_->offer(
            [this, weight, work = std::move(job)]() mutable {
                std::exchange(work, nullptr)(); // What it holds is let go here, outside any lock.
                backlog_ -= weight;
            },
            SIZE_MAX);
    }

    /// Posts the job unless the backlog has reached its limit.
    [[nodiscard]] bool offer(Job job, std::size_t weight = 1) {
        if (backlog_ >= backlog_limit_)
            return false;
        post(std::move(job), weight);
        return true;
    }

    void wait_until_idle() {
        if (worker_)
            worker_->wait_until_idle();
    }

private:
    std::size_t backlog_limit_;
    std::atomic<std::size_t> backlog_ = 0;
    std::optional<Worker<Job>> worker_;
};

} // namespace weir::sensor
