#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <map>

#include <fmt/format.h>
#include <unistd.h>

#include "user/cli/options.hpp"
#include "user/cli/printer.hpp"
#include "user/common/error.hpp"
#include "user/common/file.hpp"
#include "user/common/machine.hpp"
#include "user/common/text.hpp"
#include "user/common/worker.hpp"
#include "user/config/parse.hpp"
#include "user/version/version.hpp"

namespace weir::cli {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view overview =
    R"(weir counts network traffic in the kernel, and says who is behind it.

Usage: weir COMMAND [OPTIONS] [EXPRESSION]

Commands:
  top      Watch traffic in the terminal; plain `weir` means this
  dump     Print one report, then exit
  run      Run the sensor: reports, history, triggered captures
  check    Check a configuration, or this machine
  report   Build graphs and web pages from a sensor's history

Examples:
  sudo weir                               watch the default route's interface
  sudo weir dump -i eth0 -d 10 port 53    ten seconds of DNS
  weir dump -r trace.pcap                 sum up a capture file
  sudo weir run -i eth1 --mirror -o /var/lib/weir

`weir COMMAND --help` lists a command's options; `weir --version` the version.
The manual is in weir(8) and weir.conf(5).
)";

const std::map<std::string, std::pair<Command, int (*)(const Options&)>> commands{
    {"top", {Command::top, top_command}},
    {"dump", {Command::dump, dump_command}},
    {"run", {Command::run, run_command}},
    {"check", {Command::check, check_command}}};

/// A program of its own, so that a sensor does not load librrd and its graphics libraries.
[[noreturn]] void become_report_program(Words words) {
    words[0] = std::filesystem::read_symlink("/proc/self/exe").replace_filename("weir-report");
    std::vector<char*> argv;
    for (std::string& word : words)
        argv.push_back(word.data());
    argv.push_back(nullptr);
    execv(argv[0], argv.data());
    const int code = errno;
    throw SystemError(fmt::format("cannot run {}, which belongs beside weir", words[0]), code);
}

[[noreturn]] void refuse_command(const std::string& word) {
    const std::vector<std::string> names{"top", "dump", "run", "check", "report"};
    throw UsageError(fmt::format(
        "unknown command \"{}\"; {} An expression follows a "
        "command, as in `weir top port 53`",
        word, did_you_mean(word, names).value_or("choose " + alternatives(names) + ".")));
}

int run_command_line(Words words) {
    if (words.size() > 1 && words[0] == "help")
        words = {words[1], "--help"};
    const std::string first = words.empty() ? "" : words[0];
    if (first == "report")
        become_report_program(std::move(words));

    std::signal(SIGPIPE, SIG_IGN);
    if (first == "help" || first == "--help" || first == "-h") {
        print(overview);
        return 0;
    }
    if (first == "--version" || first == "-V") {
        print(fmt::format("{}\n", version_line));
        return 0;
    }

    const bool is_named = commands.contains(first);
    if (is_named)
        words.erase(words.begin());
    else if (!words.empty() && !first.starts_with('-'))
        refuse_command(first);
    const auto [command, carry_out] = commands.at(is_named ? first : "top");
    const std::optional<Options> options = parse_options(command, std::move(words));
    if (options && commands.contains(options->expression))
        throw UsageError(
            fmt::format("the command comes first: weir {} OPTIONS", options->expression));
    return options ? carry_out(*options) : 0;
}

int exit_status_of(Words words) {
    try {
        return run_command_line(std::move(words));
    } catch (const OutputClosed&) {
        return 0;
    } catch (const config::ConfigError& error) {
        write_log(fmt::format("{}\n", error.what()));
        return 2;
    } catch (const UsageError& error) {
        log_line(error.what());
        return 2;
    } catch (const std::exception& error) {
        log_line(reason_of(error));
        return 1;
    }
}

} // namespace
} // namespace weir::cli

int main(int argc, char** argv) {
    weir::fit_allocator_to_machine();
    const int status = weir::cli::exit_status_of({argv + std::min(argc, 1), argv + argc});
    if (weir::worker_left_behind)
        std::_Exit(status);
    return status;
}
