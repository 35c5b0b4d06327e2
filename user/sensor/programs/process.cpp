#include "user/sensor/programs/process.hpp"

#include <array>
#include <csignal>
#include <future>
#include <string_view>

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <fmt/format.h>

#include "user/common/error.hpp"
#include "user/common/fd.hpp"
#include "user/sensor/privileges.hpp"

namespace weir::sensor {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    for (std::string& text : strings)
        pointers.push_back(text.data());
    pointers.push_back(nullptr);
    return pointers;
}

/// The program inherits the sensor's environment, but not the variables by which the service
/// manager hears from the sensor.
std::vector<std::string> environment_with(const Variables& variables) {
    std::vector<std::string> environment;
    for (const auto& [name, value] : variables)
        environment.push_back(fmt::format("{}={}", name, value));
    for (char** entry = environ; *entry != nullptr; ++entry)
        if (const std::string_view variable = *entry; !variable.starts_with("NOTIFY_SOCKET=") &&
                                                      !variable.starts_with("WATCHDOG_") &&
                                                      !variable.starts_with("WEIR_"))
            environment.emplace_back(variable);
    return environment;
}

/// In a process group of its own, with signals as usual and no descriptor but the log.
pid_t spawn(Command command, std::vector<std::string> environment) {
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

    pid_t child = 0;
    const int code = posix_spawnp(&child, command[0].c_str(), &files, &attributes,
                                  pointers_to(command).data(), pointers_to(environment).data());
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    if (code != 0)
        throw SystemError("cannot run " + command[0], code);
    return child;
}

int milliseconds_until(SteadyTime deadline) {
    const Duration left = std::max<Duration>(deadline - std::chrono::steady_clock::now(), {});
    return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count());
}

/// Reaps the child, and says what went wrong, if anything.
std::string await_exit(pid_t child, const TimeLimit& limit) {
    const SteadyTime deadline = std::chrono::steady_clock::now() + limit.length;
    const Fd process(static_cast<int>(syscall(SYS_pidfd_open, child, 0)));
    std::array<pollfd, 2> watched{{{process.get(), POLLIN, 0}, {limit.stop_fd, POLLIN, 0}}};
    poll(watched.data(), watched.size(), milliseconds_until(deadline));
    const bool is_stopping = watched[1].revents != 0;
    if (is_stopping)
        poll(watched.data(), 1,
             milliseconds_until(
                 std::min(deadline, std::chrono::steady_clock::now() + limit.after_stop)));

    int status = 0;
    if (waitpid(child, &status, WNOHANG) == 0) {
        kill(-child, SIGKILL);
        kill(child, SIGKILL); // It may have left its group.
        waitpid(child, &status, 0);
        return is_stopping ? "was killed because the sensor is stopping"
                           : fmt::format("was killed after {:g} s", to_seconds(limit.length));
    }
    if (WIFSIGNALED(status))
        return fmt::format("died of signal {}", WTERMSIG(status));
    return status == 0 ? "" : fmt::format("exited with status {}", WEXITSTATUS(status));
}

} // namespace

std::string run_program(const Command& command, const Variables& variables,
                        const TimeLimit& limit) {
    const auto run = [&]() -> std::string {
        try {
            drop_all_privileges();
            const std::string fault =
                await_exit(spawn(command, environment_with(variables)), limit);
            return fault.empty() ? "" : command[0] + " " + fault;
        } catch (const Error& error) {
            return error.what();
        }
    };
    // The program is started from a new thread, which drops its capabilities. A thread cannot get
    // them back, and the caller needs its own to write files.
    try {
        return std::async(std::launch::async, run).get();
    } catch (const std::system_error& error) {
        return fmt::format("cannot run {}: {}", command[0], error.what());
    }
}

} // namespace weir::sensor
