// A configuration: plain data, shared as a pointer to const once counting begins.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bpf/state.h"
#include "user/common/address.hpp"
#include "user/common/counter.hpp"
#include "user/common/machine.hpp"
#include "user/common/time.hpp"
#include "user/model/about.hpp"
#include "user/model/feed.hpp"

namespace weir {

template <typename Contents>
class WatchedFile;
namespace who {
class Blocklist;
class GeoDatabase;
} // namespace who

inline constexpr std::size_t max_expressions = 4096;
inline constexpr std::size_t max_triggers = 64;
inline constexpr std::size_t max_receivers = 8;
inline constexpr std::size_t max_rows = 100000;

/// The filter-set that holds the lines of -e, and the expressions that are typed in `weir top`.
inline constexpr std::string_view typed_set = "cli";

struct FilterLine {
    std::string label;
    std::string expression;
    std::string origin; ///< "FILE:LINE" or "-e LABEL", for messages.
};

struct FilterSet {
    std::string name;
    Unit unit = Unit::bytes;
    bool counts_other = true; ///< False after bpf-noxtra.
    std::vector<FilterLine> lines;
};

struct FixedRange {
    Network first, second;
    std::string first_label, second_label;
};

struct FixedFilters {
    bool protocols = false;
    std::optional<std::array<std::uint16_t, 2>> tcp_ports;
    std::optional<FixedRange> range;
    std::optional<Network> cast; ///< Its broadcast address matters on links without MAC addresses.
    bool sizes = false;
};

struct WormTest {
    bool enabled = false;    ///< By any directive of the test, or a trigger on worms.
    bool tworm_line = false; ///< By topn_syn_homeip, or by `home` with the test enabled.
    std::string directory;   ///< Where tcpworm.txt goes; may be empty.
    std::uint64_t difference = 20;
    unsigned least_weight = 0;
};

struct SuspectLimits {
    static constexpr Duration longest_memory = std::chrono::days(7);

    std::uint64_t ports = 100;
    std::uint64_t addresses = 50;
    std::uint64_t flood_sources = 1000;
    Duration memory = std::chrono::hours(1); ///< Of failed attempts.
};

/// What measures a trigger's metric. The order matters: all from `new_flows` on need flows.
enum class Meter { line, totals, new_flows, hosts, busiest_host, services, incidents };

/// A line of a filter-set or of a fixed filter, or what such a set leaves over.
struct WatchedLine {
    bool is_fixed = false;
    std::string set, label; ///< No label for SET.other.
    std::size_t set_index = 0, line_index = 0;
    std::string expression; ///< Matches its packets. Empty if no expression matches just those.
};

struct Trigger {
    std::string name;
    std::string rule; ///< As written: "ports.ssh > 10 Mbit/s".
    std::string origin;

    Meter meter = Meter::totals;
    std::string metric; ///< Its name in lists::metrics(); empty for a line.
    WatchedLine line;
    bool in_bits = false; ///< For a rate of traffic: bit/s, else packets a second.
    double threshold = 0;
    bool or_equal = false;  ///< The sign is ">=" or "<=".
    bool below = false;     ///< The sign is "<" or "<=".
    bool of_usual = false;  ///< The threshold is a multiple of the usual rate.
    bool in_either = false; ///< A rule on the usual names no unit, so it watches bits and packets.

    Duration sustain{}; ///< for=
    Duration cooldown = std::chrono::seconds(60);
    bool captures = true;
    Duration before = std::chrono::seconds(5);
    /// If this is empty, the capture goes on until the trigger re-arms.
    std::optional<Duration> after = std::chrono::seconds(10);
    std::optional<std::uint64_t> packets;
    std::uint32_t snaplen = 128;
    bool has_own_snaplen = false;            ///< The operator has chosen it, with snaplen=.
    std::string filter;                      ///< Empty: chosen by the metric.
    std::vector<std::string> exec, exec_end; ///< Program and arguments.

    // Only Ourmon's directives set these.
    std::string directory; ///< For its captures, in place of DIR/captures.
    /// If one protocol alone has enough new flows to pass the threshold, only that is captured.
    bool picks_protocol = false;
    /// The texts of its events, as formats with the names of sensor/triggers/firing.cpp.
    std::string_view fired_text, rearmed_text, failed_text = "{name} trigger failed: {reason}";
    bool needs_services = false; ///< As in its metric.
};

/// Where notices go. Its URL is a secret, so messages use its name, and viewers get neither.
struct Receiver {
    /// The body that a webhook gets.
    enum class Format : std::uint8_t { json, text, teams, discord };

    std::string name;        ///< "https://hooks.example.org", or "syslog".
    std::string url;         ///< Empty for syslog.
    std::string authorities; ///< ca=: a file of certificates, in place of the system's.
    Format format = Format::json;
    bool is_slack = false; ///< Slack alone wants &, < and > written as entities.

    bool operator==(const Receiver&) const = default;
};

/// What the recorder keeps. Derived from the triggers, or set by the terminal view.
struct Recording {
    bool everything = false;
    std::vector<std::string> marks; ///< Matching packets are kept, with that bit. Empty: unused.
    std::uint32_t snaplen = 128;

    [[nodiscard]] bool enabled() const { return everything || !marks.empty(); }
};

// These two files may be replaced while weir runs, so their contents are the only part of a
// configuration that changes.
using GeoFile = std::shared_ptr<WatchedFile<who::GeoDatabase>>;
struct BlocklistFile {
    std::string name;
    std::shared_ptr<WatchedFile<who::Blocklist>> file;
};

/// The default of `kernel_memory`, unless the machine is small.
inline constexpr std::uint64_t full_kernel_memory = std::uint64_t{288} << 20;

struct Config {
    std::string sysname;
    std::string selector; ///< The trailing expression.
    std::vector<FilterSet> sets;
    FixedFilters fixed;
    bool irc = false;
    std::map<std::string, std::size_t, std::less<>> list_rows; ///< By the directive that gave them.
    bool syn_by_work_weight = false;
    WormTest worms;
    std::optional<bool> suspects_switch; ///< `suspects on` or `off`, or on by implication.
    SuspectLimits suspects;
    std::vector<Network> home; ///< Empty: Sample::local_networks, or else the private ranges.
    std::vector<Network> trusted;
    std::vector<Network> darknet;
    std::vector<NamedNetwork> networks;
    std::vector<GeoFile> geo;
    std::vector<BlocklistFile> blocklists; ///< Viewers do not get these.
    blocking block = BLOCKING_OFF;
    tunnels decap{};
    bool truncated = false;
    std::optional<bool> names, owners; ///< If not given, the command and the lists decide.
    std::vector<Fault> ignored_faults;
    /// The most flows with rows of their own in a sample, and in a window.
    std::uint32_t max_flows = sized_for_machine(300'000U);
    std::uint32_t report_flows = sized_for_machine(1'250'000U);
    /// What a lack of kernel memory may lower max_flows to.
    std::uint32_t least_flows = sized_for_machine(65'536U);
    std::uint64_t kernel_memory = sized_for_machine(full_kernel_memory);
    /// Whether the file sets kernel_memory. If not, the default grows with max_flows and the CPUs.
    bool has_kernel_memory = false;

    std::vector<Trigger> triggers;
    std::vector<Receiver> receivers;
    Recording recording;
    std::uint32_t recorder_packets = sized_for_machine(32768U, 4096); ///< For each CPU.
    std::uint64_t capture_limit = 1ULL << 30;
    Duration history_keep = std::chrono::days(7);
    Duration summary_keep = std::chrono::days(400); ///< Enough to compare a month with last year's.
    std::uint64_t history_limit = 2ULL << 30;
    bool exports_flows = false;    ///< By --ipfix.
    bool exports_ip_bytes = false; ///< By --ipfix, unless --ipfix-bytes says frame.

    std::string directory; ///< A sensor's -o, absolute, where its viewers find the history.

    std::vector<std::string> warnings; ///< From reading it; reports repeat them.

    [[nodiscard]] bool decapsulates() const { return decap.standard != 0 || decap.others != 0; }
    [[nodiscard]] bool lists_suspects() const {
        return suspects_switch.value_or(list_rows.contains("topn_syn"));
    }
    [[nodiscard]] bool measures_services() const {
        return list_rows.contains("topn_services") ||
               std::ranges::any_of(triggers, &Trigger::needs_services);
    }
    [[nodiscard]] bool learns_names() const {
        return names.value_or(list_rows.contains("topn_sites") ||
                              list_rows.contains("topn_visits"));
    }
    [[nodiscard]] bool learns_owners() const {
        return owners.value_or(list_rows.contains("topn_processes"));
    }
    /// Verdicts and services both rest on the trace.
    [[nodiscard]] bool needs_trace() const { return lists_suspects() || measures_services(); }
    /// Triggers need findings too, since they must know a flood's target in order not to blame it.
    [[nodiscard]] bool needs_findings() const {
        return needs_trace() || (needs_flows() && !triggers.empty());
    }
    [[nodiscard]] bool needs_conversations() const {
        return needs_findings() || learns_names() || list_rows.contains("topn_conversations");
    }

    [[nodiscard]] bool needs_flows() const {
        for (const Trigger& trigger : triggers)
            if (trigger.meter >= Meter::new_flows || // A total's culprits come from flows too.
                (trigger.meter == Meter::totals && trigger.filter.empty()))
                return true;
        return !list_rows.empty() || lists_suspects() || worms.enabled || exports_flows ||
               learns_names() || learns_owners() || !networks.empty() || !geo.empty();
    }
};

const std::vector<Network>& private_networks();
/// The networks that count as ours, given those of the interfaces.
std::vector<Network> home_networks(const Config& config, const std::vector<Network>& local);

using ConfigPtr = std::shared_ptr<const Config>;

} // namespace weir
