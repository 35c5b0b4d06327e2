#pragma once

#include <initializer_list>
#include <optional>

#include "user/common/fd.hpp"

namespace weir {

/// Blocks signals for the rest of the process and delivers them through a descriptor. Make it
/// before any thread, so that all inherit the mask.
class Signals {
public:
    Signals(std::initializer_list<int> numbers);

    /// Readable while a signal is pending.
    [[nodiscard]] int fd() const { return fd_.get(); }
    /// The next pending signal, without waiting.
    std::optional<int> take();

private:
    Fd fd_;
};

/// For a thread that may start before there is a Signals: blocks those that end or reload weir.
void leave_signals_to_others();

} // namespace weir
