#pragma once

#include <functional>
#include <future>

#include "user/common/worker.hpp"

namespace weir {

/// Runs slow work, such as compiling or a DNS look-up, for a thread that must not wait. It runs one
/// task at a time, and the process may exit without waiting for it. If memory runs out meanwhile,
/// the task fails and the other threads do not.
class BackgroundTask {
public:
    /// What remains to be done by the thread that started the task.
    using Continuation = std::function<void()>;

    /// `wake` is called from the other thread when is_ready() becomes true.
    explicit BackgroundTask(const std::function<void()>& wake);

    /// From start() until finish().
    [[nodiscard]] bool is_busy() const { return result_.valid(); }
    [[nodiscard]] bool is_ready() const {
        return is_busy() && result_.wait_for(Duration::zero()) == std::future_status::ready;
    }

    /// `work` must own what it uses, since it may outlive this object. Its continuation need not.
    void start(std::function<Continuation()> work);

    /// Runs the continuation, or throws what the work threw.
    void finish() { result_.get()(); }

private:
    using Task = std::packaged_task<Continuation()>;

    std::future<Continuation> result_;
    Worker<Task> worker_;
};

} // namespace weir
