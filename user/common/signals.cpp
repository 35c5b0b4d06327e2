#include "user/common/signals.hpp"

#include <csignal>

#include <sys/signalfd.h>

#include "user/common/error.hpp"

namespace weir {

namespace {

sigset_t block_signals(std::initializer_list<int> numbers) {
    sigset_t set;
    sigemptyset(&set);
    for (const int number : numbers)
        sigaddset(&set, number);
    pthread_sigmask(SIG_BLOCK, &set, nullptr);
    return set;
}

} // namespace

void leave_signals_to_others() {
    block_signals({SIGHUP, SIGINT, SIGQUIT, SIGTERM});
}

Signals::Signals(std::initializer_list<int> numbers) {
    const sigset_t set = block_signals(numbers);
    fd_ = Fd(signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC));
    if (!fd_)
        throw SystemError("cannot watch for signals");
}

std::optional<int> Signals::take() {
    signalfd_siginfo info{};
    if (read(fd_.get(), &info, sizeof info) != sizeof info)
        return std::nullopt;
    return static_cast<int>(info.ssi_signo);
}

} // namespace weir
