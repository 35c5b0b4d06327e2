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
/// A program that is told to stop while a stream does not take its output could wait for ever.
/// After four seconds of that it dies of the signal.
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

/// Stands around a write to a terminal or a pipe, so that Signals can tell that it is stuck.
class StreamWrite {
public:
    StreamWrite();
    StreamWrite(const StreamWrite&) = delete;
    StreamWrite& operator=(const StreamWrite&) = delete;
    ~StreamWrite();
};

/// For a thread that may start before there is a Signals: blocks all that one may wait for.
void leave_signals_to_others();

} // namespace weir
