#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <optional>

#include "user/common/worker.hpp"

namespace weir::sensor {

/// Live traffic does not wait for a slow disk; a capture file does.
enum class RunMode { live, replay };

/// Does jobs that may block, in order: when live on a thread of its own, else at once.
class JobQueue {
public:
    using Job = std::function<void()>;

    /// `backlog_limit` is in whatever unit the weights of jobs are.
    JobQueue(RunMode mode, std::size_t backlog_limit);

    /// Never refuses. Use it only for the sequel of an offered job, so that the backlog stays
    /// bounded.
    void post(Job job, std::size_t weight = 1);
    /// Posts the job unless the backlog has reached its limit.
    [[nodiscard]] bool offer(Job job, std::size_t weight = 1);
    void wait_until_idle();

private:
    std::size_t backlog_limit_;
    std::atomic<std::size_t> backlog_ = 0;
    std::optional<Worker<Job>> worker_;
};

} // namespace weir::sensor
