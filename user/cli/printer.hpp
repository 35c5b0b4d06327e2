// Standard output and standard error, as the commands use them.
#pragma once

#include <exception>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "user/output/output.hpp"

namespace weir::cli {

/// The reader of standard output has gone, as `head` does. That ends a command, but is no failure.
class OutputClosed : public std::exception {};

/// Writes to standard output. Throws OutputClosed or SystemError.
void print(std::string_view text);

/// Sets the colour and the width by what standard output is.
void suit_terminal(output::FormatOptions& options);

/// Prints reports on standard output, and each of their warnings once on standard error.
class ReportPrinter {
public:
    explicit ReportPrinter(output::FormatOptions options) : options_(std::move(options)) {}

    void warn(const std::vector<std::string>& warnings);
    void operator()(const Report& report);
    [[nodiscard]] bool has_printed() const { return !options_.first; }

private:
    output::FormatOptions options_;
    std::set<std::string> warned_;
};

} // namespace weir::cli
