#pragma once

#include <optional>
#include <string_view>

#include "user/common/time.hpp"

namespace weir {

/// Whether `fd` is a terminal that understands escape sequences.
bool is_capable_terminal(int fd);

/// How far a job has come: a line on a terminal's standard error, which appears only if the job
/// takes a while.
class ProgressLine {
public:
    /// With `logs`, a standard error that is no terminal gets a line every few seconds.
    explicit ProgressLine(std::string_view job = "reading", bool logs = false);
    ProgressLine(const ProgressLine&) = delete;
    ProgressLine& operator=(const ProgressLine&) = delete;
    ~ProgressLine() { clear(); }

    [[nodiscard]] bool due() const;
    /// `share` runs from 0 to 1, if it is known.
    void show(std::optional<double> share);
    /// Shows it if that is due.
    void update(std::size_t done, std::size_t all);
    static void clear();

    /// The codes that erase the progress line, if one is shown. Print them before any other line.
    static std::string_view eraser();

private:
    std::string_view job_;
    bool on_terminal_, logs_;
    SteadyTime next_;
};

} // namespace weir
