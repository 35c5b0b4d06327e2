#include "user/common/progress.hpp"

#include <atomic>
#include <cstdlib>
#include <string>

#include <fmt/format.h>
#include <unistd.h>

#include "user/common/file.hpp"

namespace weir {
namespace {

constexpr std::chrono::milliseconds first_progress(500);
constexpr std::chrono::milliseconds between_progress(100);
constexpr std::chrono::milliseconds between_logs(3000);

std::atomic<bool> progress_in_use;

} // namespace

bool is_capable_terminal(int fd) {
    const char* kind = std::getenv("TERM");
    return isatty(fd) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

ProgressLine::ProgressLine(std::string_view job, bool logs)
    : job_(job), on_terminal_(is_capable_terminal(STDERR_FILENO)), logs_(logs),
      next_(std::chrono::steady_clock::now() + (on_terminal_ ? first_progress : between_logs)) {}

bool ProgressLine::due() const {
    return (on_terminal_ || logs_) && std::chrono::steady_clock::now() >= next_;
}

void ProgressLine::show(std::optional<double> share) {
    const std::string percent = share ? fmt::format(", {:.0f}%", 100 * *share) : "";
    progress_in_use = on_terminal_;
    write_log(fmt::format("{}weir: {}{}{}", on_terminal_ ? "\r" : "", job_, percent,
                          on_terminal_ ? "\x1b[K" : "\n"));
    next_ = std::chrono::steady_clock::now() + (on_terminal_ ? between_progress : between_logs);
}

void ProgressLine::update(std::size_t done, std::size_t all) {
    if (due())
        show(static_cast<double>(done) / static_cast<double>(all));
}

void ProgressLine::clear() {
    write_log(eraser());
    progress_in_use = false;
}

std::string_view ProgressLine::eraser() {
    return progress_in_use ? "\r\x1b[K" : "";
}

} // namespace weir
