#include "user/common/signals.hpp"

#include <atomic>
#include <csignal>
#include <thread>

namespace weir {
namespace {

constexpr timespec check_interval{.tv_nsec = 100'000'000};
constexpr int most_stuck_checks = 40;

std::atomic<int> stream_writes;

sigset_t block_signals(std::initializer_list<int> numbers) {
    sigset_t set;
    sigemptyset(&set);
    for (const int number : numbers)
        sigaddset(&set, number);
    pthread_sigmask(SIG_BLOCK, &set, nullptr);
    return set;
}

void die_of(int number, const sigset_t& blocked) {
    std::signal(number, SIG_DFL);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &blocked, nullptr);
}

void relay_signals(const sigset_t& set, Mailbox<int>& pending, void (*before_dying)()) {
    int stop_signal = 0;
    for (int stuck_checks = 0; stuck_checks < most_stuck_checks;) {
        const int number =
            sigtimedwait(&set, nullptr, stop_signal != 0 ? &check_interval : nullptr);
        if (number > 0)
            pending.post(number, [number](int unread) { return unread == number; });
        if (number == SIGINT || number == SIGTERM || number == SIGQUIT)
            stop_signal = number;
        else if (number < 0 && stop_signal != 0)
            stuck_checks = stream_writes > 0 ? stuck_checks + 1 : 0;
    }
    if (before_dying != nullptr)
        before_dying();
    die_of(stop_signal == SIGQUIT ? SIGTERM : stop_signal, set); // Without a core dump.
}

} // namespace

void leave_signals_to_others() {
    block_signals({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH});
}

Signals::Signals(std::initializer_list<int> numbers, void (*before_dying)()) {
    std::thread([set = block_signals(numbers), pending = pending_, before_dying] {
        relay_signals(set, *pending, before_dying);
    }).detach();
}

StreamWrite::StreamWrite() {
    ++stream_writes;
}

StreamWrite::~StreamWrite() {
    --stream_writes;
}

} // namespace weir
