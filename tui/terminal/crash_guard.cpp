#include "tui/terminal/crash_guard.hpp"

#include <array>
#include <atomic>
#include <csignal>
#include <string>
#include <tuple>

#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include "tui/terminal/curses.hpp"

namespace weir::tui {
namespace {

/// Prepared beforehand, since a handler may not call ncurses.
struct SavedTerminal {
    std::atomic<bool> ready;
    termios modes{};
    std::string reset_sequence;
    std::array<struct sigaction, NSIG> previous{};
} saved_terminal;

bool kills(int number) {
    for (const int harmless : {SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH})
        if (number == harmless)
            return false;
    return saved_terminal.previous[number].sa_handler != SIG_IGN;
}

void restore_and_die(int number) {
    CrashGuard::restore();
    sigaction(number, &saved_terminal.previous[number], nullptr);
    raise(number);
}

std::string capability(const char* name) {
    const char* value = tigetstr(name);
    const std::string text = value != nullptr ? value : "";
    return text.substr(0, text.find("$<")); // Padding is for tputs() to interpret.
}

} // namespace

CrashGuard::CrashGuard() {
    tcgetattr(STDOUT_FILENO, &saved_terminal.modes);
    saved_terminal.reset_sequence = capability("kmous").empty() ? "" : "\x1b[?1006;1000l";
    for (const char* name : {"sgr0", "cnorm", "rmkx", "rmcup"})
        saved_terminal.reset_sequence += capability(name);

    saved_terminal.ready = true;

    struct sigaction action {};
    action.sa_handler = restore_and_die;
    action.sa_flags = SA_ONSTACK;
    for (int number = 1; number < NSIG; ++number)
        if (sigaction(number, nullptr, &saved_terminal.previous[number]) == 0 && kills(number))
            sigaction(number, &action, nullptr);
}

void CrashGuard::restore() {
    if (!saved_terminal.ready)
        return;
    if (pollfd output{STDOUT_FILENO, POLLOUT, 0}; poll(&output, 1, 0) > 0)
        std::ignore = write(STDOUT_FILENO, saved_terminal.reset_sequence.data(),
                            saved_terminal.reset_sequence.size());
    tcsetattr(STDOUT_FILENO, TCSANOW, &saved_terminal.modes);
}

CrashGuard::~CrashGuard() {
    for (int number = 1; number < NSIG; ++number)
        if (kills(number))
            sigaction(number, &saved_terminal.previous[number], nullptr);
}

} // namespace weir::tui
