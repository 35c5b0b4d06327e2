#pragma once

#include <optional>
#include <string_view>

#include "user/common/time.hpp"

namespace weir {

/// Whether `fd` is a terminal that understands escape sequences.
bool is_capable_terminal(int fd);

/// How far a file has been read: a line on a terminal's standard error, which appears only if the
/// reading takes a while.
class ProgressLine {
public:
    ProgressLine();
    ProgressLine(const ProgressLine&) = delete;
    ProgressLine& operator=(const ProgressLine&) = delete;
    ~ProgressLine() { clear(); }

    [[nodiscard]] bool due() const;
    /// `share` runs from 0 to 1, if it is known.
    void show(std::optional<double> share);
    static void clear();

    /// What any thread must print before a line of its own. Usually nothing.
    static std::string_view eraser();

private:
    bool on_terminal_;
    SteadyTime next_;
};

} // namespace weir
