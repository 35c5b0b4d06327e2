#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <vector>

#include "user/common/mailbox.hpp"

namespace weir {

/// Blocks signals for the rest of the process and delivers them through a descriptor. Make it
/// before any thread, so that all inherit the mask.
///
/// A program that is blocked in writing to a stalled pipe or terminal never reads the descriptor.
/// If that lasts for four seconds after a signal to stop, the signal kills the process.
class Signals {
public:
    /// `before_dying` runs on another thread, and must not wait.
    Signals(std::initializer_list<int> numbers, void (*before_dying)() = nullptr);

    /// Readable while a signal is pending.
    [[nodiscard]] int fd() const { return pending_->fd(); }
    /// The pending signals, without waiting.
    std::vector<int> take() { return pending_->take(); }
    /// Makes fd() readable until the next take(). For any thread, even once this is gone.
    [[nodiscard]] std::function<void()> waker() const {
        return [pending = pending_] { pending->ring(); };
    }

private:
    std::shared_ptr<Mailbox<int>> pending_ = std::make_shared<Mailbox<int>>();
};

/// Keep one alive during a write to a terminal or pipe, so that Signals can tell if it is stuck.
class StreamWrite {
public:
    StreamWrite();
    StreamWrite(const StreamWrite&) = delete;
    StreamWrite& operator=(const StreamWrite&) = delete;
    ~StreamWrite();
};

/// Blocks the signals that Signals may wait for, in a thread that may have started before it.
void leave_signals_to_others();

} // namespace weir
