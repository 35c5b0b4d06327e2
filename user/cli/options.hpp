// The command line, parsed and checked.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "user/model/config.hpp"
#include "user/output/output.hpp"
#include "user/source/open.hpp"

namespace weir::cli {

inline constexpr const char* default_socket_path = "/run/weir/weir.sock";

enum class Command { top, dump, run, check };

/// The options that were typed, each by its first name: "-i", "--hook", "an expression".
using Given = std::set<std::string>;

struct Options {
    source::Options source;                 ///< -i, -I, -r, -p, -c, --hook, --direction, ...
    std::optional<std::string> config_file; ///< -f
    std::vector<std::string> extra_lines;   ///< -e
    std::string expression;                 ///< The trailing words.
    std::optional<bool> names, owners;
    std::vector<std::string> geo;

    std::optional<Duration> period, duration, last;
    std::optional<std::string> since, until;
    std::optional<Network> host; ///< --host
    std::string site, device;
    bool sum = false, only_new = false, all = false;
    bool by_month = false; ///< -a month. `period` is then only about right.
    std::optional<std::size_t> top;
    output::FormatOptions output;

    std::optional<std::string> out_directory; ///< -o
    std::optional<std::string> monlite_file;  ///< -m
    std::optional<std::string> socket;
    std::optional<std::string> metrics, ipfix;
    bool ipfix_ip_bytes = true;
    bool disassemble = false;
    bool notify = false;
    bool system = false;

    Given given;
};

/// Reads the words after the command's name. Gives nothing if they asked for help, which is then
/// printed. Throws UsageError.
std::optional<Options> parse_options(Command command, std::vector<std::string> words);

/// Throws UsageError for options that make no sense together.
void refuse_conflicts(Command command, const Options& options);

/// Whether an option asks for counting that a running sensor cannot do for a viewer.
bool needs_own_source(const Options& options);

/// The file that -f names, else the system's if there is one; nothing for the built-in one.
std::optional<std::string> config_path_for(const Options& options);

/// The configuration that -f, -e and the trailing words describe. Throws UsageError.
Config read_configuration(const Options& options);

/// As read_configuration, with no more warnings than each report can afford to repeat.
Config configuration_for(const Options& options, bool is_sensor = false);

/// The socket of the sensor that `top` or `dump` should follow, if any.
std::optional<std::string> sensor_for(const Options& options);

/// The source that -r or -i names, else the default route's interface; never a sensor.
std::unique_ptr<Source> own_source_for(const Options& options, const ConfigPtr& config,
                                       bool is_sensor = false);

// The commands. Each returns the exit status, or throws Error or UsageError.
int check_command(const Options& options);
int dump_command(const Options& options);
int run_command(const Options& options);
int top_command(const Options& options);

/// The part of dump_command() that reads the folder of -o.
void dump_history(const Options& options);

} // namespace weir::cli
