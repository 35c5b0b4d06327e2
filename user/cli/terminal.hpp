// Standard output and standard error, as the commands use them.
#pragma once

#include <exception>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "user/common/time.hpp"
#include "user/output/output.hpp"

namespace weir {

/// The reader of standard output has gone, as `head` does. That ends a command, but is no failure.
class OutputClosed : public std::exception {};

/// Writes to standard output. Throws OutputClosed or SystemError.
void print(std::string_view text);

bool output_takes_colour();

/// Prints reports on standard output, and each of their warnings once on standard error.
class ReportPrinter {
public:
    explicit ReportPrinter(OutputOptions options) : options_(std::move(options)) {}

    void warn(const std::vector<std::string>& warnings);
    void operator()(const Report& report);
    [[nodiscard]] bool has_printed() const { return !options_.first; }

private:
    OutputOptions options_;
    std::set<std::string> warned_;
};

/// A line on a terminal's standard error, which appears only if the work takes a while.
class ProgressLine {
public:
    ProgressLine();
    ProgressLine(const ProgressLine&) = delete;
    ProgressLine& operator=(const ProgressLine&) = delete;
    ~ProgressLine() { clear(); }

    [[nodiscard]] bool due() const;
    void show(std::string_view text);
    void clear();

private:
    bool on_terminal_;
    bool visible_ = false;
    SteadyTime next_;
};

} // namespace weir
