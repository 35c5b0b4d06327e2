#include "user/source/waiting.hpp"

#include <algorithm>
#include <array>

#include <poll.h>

#include "user/common/error.hpp"

namespace weir::source {

WakeReason await(int fd, const Wait& wait, SteadyTime until) {
    using namespace std::chrono_literals;
    const Duration longest_sleep = wait.pump ? 10ms : 1h;
    const SteadyTime deadline = wait.deadline.value_or(SteadyTime::max());
    std::array<pollfd, 2> watched{{{wait.interrupt_fd, POLLIN, 0}, {fd, POLLIN, 0}}};
    for (;;) {
        const Duration left = std::min(until, deadline) - std::chrono::steady_clock::now();
        const Duration sleep = std::clamp(left, Duration::zero(), longest_sleep);
        const timespec timeout{sleep / 1s, (sleep % 1s).count()};
        if (ppoll(watched.data(), watched.size(), &timeout, nullptr) < 0 && errno != EINTR)
            throw SystemError("cannot wait for traffic");
        if (wait.pump)
            wait.pump();

        const SteadyTime now = std::chrono::steady_clock::now();
        if (now >= until)
            return WakeReason::time_reached;
        if (watched[0].revents != 0 || now >= deadline)
            return WakeReason::wait_ended;
        if (watched[1].revents != 0)
            return WakeReason::readable;
    }
}

bool wait_has_ended(const Wait& wait) {
    const SteadyTime now = std::chrono::steady_clock::now();
    if (wait.pump)
        wait.pump();
    pollfd interrupt{wait.interrupt_fd, POLLIN, 0};
    return (wait.deadline && now >= *wait.deadline) ||
           (interrupt.fd >= 0 && poll(&interrupt, 1, 0) > 0);
}

} // namespace weir::source
