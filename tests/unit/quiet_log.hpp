#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "user/common/fd.hpp"

namespace weir::test {

/// Keeps the sensor's log out of the tests' output.
class QuietLog {
public:
    QuietLog() { dup2(Fd(open("/dev/null", O_WRONLY | O_CLOEXEC)).get(), STDERR_FILENO); }
    QuietLog(const QuietLog&) = delete;
    QuietLog& operator=(const QuietLog&) = delete;
    ~QuietLog() { dup2(saved_.get(), STDERR_FILENO); }

private:
    Fd saved_{dup(STDERR_FILENO)};
};

} // namespace weir::test
