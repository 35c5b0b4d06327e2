// The options of each command, and their help.
#include <algorithm>
#include <array>
#include <limits>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <fmt/format.h>

#include "user/cli/options.hpp"
#include "user/cli/printer.hpp"
#include "user/common/error.hpp"
#include "user/common/text.hpp"
#include "user/config/values.hpp"

namespace weir::cli {
namespace {

struct CommandHelp {
    const char* name;
    const char* purpose;
    const char* examples;
};

constexpr std::array<CommandHelp, 4> command_help{{
    {"weir top", "Watch traffic in the terminal. Press ? there for the keys.\n", R"(Examples:
  sudo weir top -i eth0                   one interface
  sudo weir top -i eth0 not port 22       without your own session
  weir top -r trace.pcap                  play a capture file
  weir top                                follow the sensor, if one is running)"},
    {"weir dump", "Print one report, then exit.\n", R"(Examples:
  sudo weir dump -i eth0 -d 10            listen for ten seconds
  sudo weir dump -e 'dns=port 53'         count an expression of your own
  weir dump -r trace.pcap --list suspects
  weir dump -r trace.pcap -a 60 --format json
  weir dump --last 60s                    ask the running sensor
  weir dump -o /var/lib/weir --since 02:00 --until 03:00 --sum
  weir dump -o /var/lib/weir --since 2h --host 192.0.2.7
  weir dump -o /var/lib/weir -a month --list networks)"},
    {"weir run", "Run the sensor: write a report each period, and fire triggers.\n", R"(Examples:
  sudo weir run -i eth1 --mirror -o /var/lib/weir
  sudo weir run -a 30 -f ourmon.conf -i eth1 -m /tmp/mon.lite
  weir run -r yesterday.pcap -f new.conf -o trial

SIGHUP reloads the configuration. SIGTERM writes a last report.)"},
    {"weir check", "Read the configuration; print its errors and warnings.\n", R"(Examples:
  weir check -f /etc/weir/weir.conf
  weir check --notify
  sudo weir check --system
  weir check -f /dev/null --disassemble tcp port 443)"},
}};

Duration positive_duration(const std::string& word) {
    const Duration duration = config::to_duration(word);
    if (duration <= Duration{})
        throw UsageError("the time must be more than 0");
    return duration;
}

Duration whole_seconds(const std::string& word) {
    const Duration duration = positive_duration(word);
    if (duration % std::chrono::seconds(1) != Duration{})
        throw UsageError(fmt::format("{} is not a whole number of seconds", config::shown(word)));
    return duration;
}

Network host_or_network(const std::string& word) {
    if (const auto network = Network::parse(word))
        return *network;
    throw UsageError(fmt::format("{} is not an IPv4 or IPv6 address, nor a network such as "
                                 "192.0.2.0/24",
                                 config::shown(word)));
}

/// As names are stored. It covers the subdomains anyway.
std::string site_named(const std::string& word) {
    const std::size_t first = word.find_first_not_of("*."), last = word.find_last_not_of('.');
    if (first == std::string::npos || word.find('/') != std::string::npos)
        throw UsageError(fmt::format("{} is not a name such as example.org", config::shown(word)));
    return lower_case(word.substr(first, last - first + 1));
}

/// The one list that answers a question to the history. CSV can hold only one, and a site's other
/// lists would bury its clients in a table.
std::string implied_list(const Options& options) {
    if (options.output.format == output::Format::table)
        return !options.site.empty() && !options.all ? "visits" : "";
    if (options.output.format != output::Format::csv)
        return "";
    if (!options.site.empty())
        return "visits";
    if (!options.device.empty())
        return "sites";
    if (!options.only_new)
        return "";
    return options.host ? "pairs" : "hosts"; // What is new about one host is its peers.
}

std::string known_list(const std::string& word) {
    const std::vector<std::string> names = output::list_names();
    if (std::ranges::count(names, word) > 0)
        return word;
    if (word == "flows")
        return "flows.top";
    throw UsageError(fmt::format("unknown list {}; {} Choose {}", config::shown(word),
                                 did_you_mean(word, names).value_or("none is near it."),
                                 alternatives(names)));
}

class OptionParser {
public:
    explicit OptionParser(Command command)
        : command_(command), help_(command_help.at(static_cast<std::size_t>(command))),
          app_(help_.purpose, help_.name) {
        app_.set_help_flag("-h,--help", "Print this help")->group("");
        app_.footer(help_.examples);
        app_.allow_extras();
        app_.get_formatter()->column_width(26);
        app_.get_formatter()->label("Positionals", "Arguments");

        if (command != Command::check)
            add_traffic_options();
        add_counting_options();
        if (command == Command::top)
            add_top_options();
        else if (command == Command::dump)
            add_dump_options();
        else if (command == Command::run)
            add_run_options();
        else
            add_check_options();
    }

    std::optional<Options> parse(std::vector<std::string> words) && {
        try {
            std::ranges::reverse(words); // As CLI11 wants them.
            app_.parse(words);
        } catch (const CLI::CallForHelp&) {
            print(CLI::detail::find_and_replace(app_.help(), "\n\n\n", "\n\n"));
            return std::nullopt;
        } catch (const CLI::ParseError& error) {
            throw UsageError(fmt::format("{}; see `{} --help`", error.what(), help_.name));
        }
        refuse_unknown();
        refuse_conflicts(command_, options_);
        if (options_.output.list.empty())
            options_.output.list = implied_list(options_);
        options_.output.host = options_.host ? options_.host->short_text() : "";
        options_.output.series = options_.period || options_.out_directory;
        options_.output.brief = !options_.top && !options_.all && !options_.only_new &&
                                options_.site.empty() && options_.device.empty();
        suit_terminal(options_.output);
        return std::move(options_);
    }

private:
    using Take = std::function<void(const std::string&)>;

    void group(const char* name) { app_.option_defaults()->group(name); }

    /// An option with a value. If it is repeated, `take` gets each.
    void value(const std::string& names, const char* kind, const char* help, const Take& take) {
        const std::string name = names.substr(0, names.find(','));
        const auto take_each = [this, name, take](const CLI::results_t& words) {
            options_.given.insert(name);
            try {
                if (std::ranges::count(words, "") > 0)
                    throw UsageError("its value is empty");
                std::ranges::for_each(words, std::ref(take));
            } catch (const UsageError& error) {
                throw UsageError(fmt::format("{}: {}", name, error.what()));
            }
            return true;
        };
        app_.add_option(names, CLI::callback_t(take_each), help)->type_name(kind)->take_all();
    }

    /// An option that may be given only once, since a second value would silently undo the first.
    template <typename T, typename Convert = std::identity>
    void single(const std::string& names, const char* kind, const char* help, T& target,
                Convert convert = {}) {
        value(names, kind, help, [&target, convert, seen = false](const std::string& word) mutable {
            if (std::exchange(seen, true))
                throw UsageError("it can be given only once");
            target = convert(word);
        });
    }

    template <typename T>
    void choice(const std::string& names, const char* kind, const char* help, T& target,
                const std::vector<std::pair<std::string, T>>& choices) {
        single(names, kind, help, target, [choices](const std::string& word) {
            std::vector<std::string> known;
            for (const auto& [name, meaning] : choices) {
                if (name == word)
                    return meaning;
                known.push_back(name);
            }
            throw UsageError(fmt::format("{} is not {}", config::shown(word), alternatives(known)));
        });
    }

    template <typename T>
    void flag(const std::string& name, T& target, const char* help, T setting = true) {
        app_.add_flag_callback(
            name,
            [this, name, &target, setting] {
                options_.given.insert(name);
                target = setting;
            },
            help);
    }

    void add_traffic_options() {
        source::Options& input = options_.source;
        const auto add_interface = [&input](const std::string& name) {
            input.interfaces.push_back(name);
        };
        group("Traffic");
        value("-i", "IFACE", "Listen here, promiscuously; repeatable; or `any`", add_interface);
        value("-I", "IFACE", "A second interface, as in Ourmon", add_interface);
        flag("-p", input.promiscuous, "Do not make the interface promiscuous", false);
        value("-r", "FILE", "Read a capture or a folder; repeatable; - is stdin",
              [&input](const std::string& path) { input.files.push_back(path); });
        app_.add_flag("-n")->description("Accepted from tcpdump, without effect");
        single("-c", "N", "Stop after N packets", input.packet_limit, [](const std::string& word) {
            return config::to_number(word, 1, std::numeric_limits<std::int64_t>::max());
        });
        single("--socket", "PATH", "The sensor's socket (/run/weir/weir.sock)", options_.socket);
        choice("--hook", "HOOK", "auto (default), xdp, xdp-generic, tc or socket", input.hook,
               {{"auto", source::Hook::automatic},
                {"xdp", source::Hook::xdp},
                {"xdp-generic", source::Hook::xdp_generic},
                {"tc", source::Hook::tc},
                {"socket", source::Hook::socket}});
        choice("--direction", "WAY", "both (default), in or out", input.direction,
               {{"both", source::Direction::both},
                {"in", source::Direction::in},
                {"out", source::Direction::out}});
        flag("--mirror", input.mirror, "A mirror or tap port: incoming only, in XDP");
        flag("--drop", input.drop, "With --mirror: discard packets once counted");
        choice("--engine", "ENGINE", "With -r: user (default) or kernel", input.engine,
               {{"user", source::Engine::user}, {"kernel", source::Engine::kernel}});
        flag("--verifier-log", input.verifier_log,
             "If the kernel refuses a program, print its log");
    }

    void add_counting_options() {
        group("Counting");
        single("-f,--config", "FILE", "Configuration (/etc/weir/weir.conf, else built in)",
               options_.config_file);
        value("-e", "[LABEL=]EXPR", "Count a tcpdump expression too; repeatable",
              [this](const std::string& line) { options_.extra_lines.push_back(line); });
        flag("--literal", options_.source.literal, "Expressions do not see through tags");
        value("--geo", "FILE", "An MMDB of countries or ASes; repeatable",
              [this](const std::string& path) { options_.geo.push_back(path); });
        if (command_ != Command::check) {
            single("--top", "N", "Rows in each list, up to 100000", options_.top,
                   [](const std::string& word) { return config::to_number(word, 0, max_rows); });
            flag("--names", options_.names, "Name sites and devices, from their packets", {true});
            flag("--owners", options_.owners, "Name this host's processes", {true});
            flag("--no-names", options_.names, "Do not; `top` and `dump -r` do by default",
                 {false});
            flag("--no-owners", options_.owners, "The same for processes", {false});
        }

        const auto join = [this](const CLI::results_t& words) {
            options_.expression = CLI::detail::join(words, " ");
            options_.given.insert("an expression");
            return true;
        };
        app_.add_option("EXPRESSION", CLI::callback_t(join),
                        "Count only what this tcpdump expression selects")
            ->expected(1, -1)
            ->allow_extra_args()
            ->option_text(" ");
    }

    void add_top_options() {
        group("History");
        single("-o,--out", "DIR", "A sensor's folder, to step back into its history",
               options_.out_directory);
    }

    void add_dump_options() {
        group("Time (a number with ms, s, m, h or d)");
        single("-d,--duration", "TIME", "How long to listen (5s)", options_.duration,
               positive_duration);
        single("-a,--period", "TIME", "One report for each period, or `month`", options_.period,
               [this](const std::string& word) -> Duration {
                   options_.by_month = word == "month";
                   return options_.by_month ? std::chrono::months(1) : whole_seconds(word);
               });
        single("--last", "TIME", "The sensor's latest samples, at once", options_.last,
               positive_duration);
        group("History");
        single("-o,--out", "DIR", "Read the stored reports in a sensor's folder",
               options_.out_directory);
        single("--since", "WHEN", "From then on: 2h, yesterday, 2027-01, ISO 8601", options_.since);
        single("--until", "WHEN", "Up to then", options_.until);
        flag("--sum", options_.sum, "One report for the span; with -a, one for each TIME");
        flag("--new", options_.only_new, "Only the rows that are nowhere earlier in the history");
        single("--site", "NAME", "Sum only this site, and list its clients", options_.site,
               site_named);
        single("--device", "NAME", "Sum only this device, by its name or MAC address",
               options_.device);
        group("Output");
        flag("--all", options_.all, "The table has everything that is on");
        choice("--format", "FORMAT", "table (default), json, csv or monlite",
               options_.output.format,
               {{"table", output::Format::table},
                {"json", output::Format::json},
                {"csv", output::Format::csv},
                {"monlite", output::Format::monlite}});
        flag("--json", options_.output.format, "The same as --format json", output::Format::json);
        single("--list", "NAME", "One list: flows.top, hosts, ports.tcp, suspects...",
               options_.output.list, known_list);
        single("--host", "ADDRESS", "Only the rows about this host or network", options_.host,
               host_or_network);
    }

    void add_run_options() {
        group("Time (a number with ms, s, m, h or d)");
        single("-a,--period", "TIME", "How often to report (30s)", options_.period, whole_seconds);
        single("-d,--duration", "TIME", "Stop after this long", options_.duration,
               positive_duration);
        group("Output");
        single("-o,--out", "DIR", "Where mon.lite, history.db and captures/ go",
               options_.out_directory);
        single("-m", "FILE", "Write mon.lite to this file", options_.monlite_file);
        flag("--notify", options_.notify, "With -r: send notices, as a live sensor does");
        single("--metrics", "ADDR:PORT", "Serve Prometheus metrics", options_.metrics);
        single("--ipfix", "HOST:PORT", "Export flows to an IPFIX collector", options_.ipfix);
        choice("--ipfix-bytes", "KIND", "In octetDeltaCount: ip (default) or frame",
               options_.ipfix_ip_bytes, {{"ip", true}, {"frame", false}});
        group("Accepted from Ourmon's start line, without effect");
        without_effect("-s", "BYTES", "Snap length",
                       "weir counts whole packets; a trigger has snaplen=");
        without_effect("-t", "MS", "Read timeout",
                       "weir counts in the kernel and has no read timeout");
    }

    void add_check_options() {
        flag("--disassemble", options_.disassemble, "Print the eBPF of the expressions");
        group("This machine");
        flag("--system", options_.system, "Say what it can do, and how to get what it lacks");
        flag("--notify", options_.notify, "Send a test to each receiver of notices");
    }

    void without_effect(const char* name, const char* kind, const char* help, const char* reason) {
        value(name, kind, help, [name, reason](const std::string& word) {
            config::to_number(word, 0, std::numeric_limits<std::uint32_t>::max());
            log_line(fmt::format("note: {} has no effect: {}", name, reason));
        });
    }

    void refuse_unknown() const {
        for (const std::string& word : app_.remaining()) {
            if (word == "--")
                continue;
            const std::string name = word.substr(0, word.find('='));
            throw UsageError(fmt::format("no option {} here; {}see `{} --help`", name,
                                         guess_at(name), help_.name));
        }
    }

    [[nodiscard]] std::string guess_at(const std::string& name) const {
        for (const Command other : {Command::dump, Command::run, Command::check})
            if (const OptionParser parser(other); parser.app_.get_option_no_throw(name) != nullptr)
                return fmt::format("it belongs to {}; ", parser.help_.name);
        if (!name.starts_with("--"))
            return "";
        std::vector<std::string> known;
        for (const CLI::Option* option : app_.get_options())
            for (const std::string& long_name : option->get_lnames())
                known.push_back("--" + long_name);
        const auto guess = did_you_mean(name, known);
        return guess ? *guess + " Or " : "";
    }

    Command command_;
    const CommandHelp& help_;
    CLI::App app_;
    Options options_;
};

} // namespace

std::optional<Options> parse_options(Command command, std::vector<std::string> words) {
    return OptionParser(command).parse(std::move(words));
}

} // namespace weir::cli
