#include "user/cli/terminal.hpp"

#include <cstdio>
#include <cstdlib>

#include <fmt/core.h>
#include <unistd.h>

#include "user/common/error.hpp"
#include "user/common/file.hpp"

namespace weir {
namespace {

constexpr std::chrono::milliseconds first_progress(500);
constexpr std::chrono::milliseconds between_progress(100);

std::string_view environment(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

bool is_capable_terminal(int fd) {
    return isatty(fd) != 0 && environment("TERM") != "dumb";
}

} // namespace

void print(std::string_view text) {
    try {
        write_all(STDOUT_FILENO, text, "standard output");
    } catch (const SystemError& error) {
        if (error.code() == EPIPE)
            throw OutputClosed();
        throw;
    }
}

bool output_takes_colour() {
    return is_capable_terminal(STDOUT_FILENO) && environment("NO_COLOR").empty();
}

void ReportPrinter::warn(const std::vector<std::string>& warnings) {
    for (const std::string& warning : warnings)
        if (warned_.insert(warning).second)
            log_line("warning: " + warning);
}

void ReportPrinter::operator()(const Report& report) {
    print(format_report(report, options_));
    options_.first = false;
    warn(report.warnings);
}

ProgressLine::ProgressLine()
    : on_terminal_(is_capable_terminal(STDERR_FILENO)),
      next_(std::chrono::steady_clock::now() + first_progress) {}

bool ProgressLine::due() const {
    return on_terminal_ && std::chrono::steady_clock::now() >= next_;
}

void ProgressLine::show(std::string_view text) {
    std::fputs(fmt::format("\rweir: {}\x1b[K", text).c_str(), stderr);
    visible_ = true;
    next_ = std::chrono::steady_clock::now() + between_progress;
}

void ProgressLine::clear() {
    if (visible_)
        std::fputs("\r\x1b[K", stderr);
    visible_ = false;
}

} // namespace weir
