#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "bpf/state.h"
#include "bpf/summary.h"
#include "user/model/attribution.hpp"
#include "user/model/config.hpp"
#include "user/model/context.hpp"
#include "user/model/findings.hpp"
#include "user/model/flood.hpp"
#include "user/model/incident.hpp"
#include "user/model/packed_flows.hpp"
#include "user/model/service.hpp"

namespace weir {

struct Trace;

struct SetSample {
    std::vector<Counter> lines;
    Counter other{}; ///< Counted even after bpf-noxtra.
};

/// The raw counts of a second or less, all under one configuration. Samples add up.
struct Sample {
    ConfigPtr config;
    Time start;
    Duration length{};     ///< Monotonic time when live. May be zero for a file's last sample.
    bool replayed = false; ///< From a file: time is the packets', and empty seconds are left out.
    /// The time of the earliest packet, if a file is out of order and that lies before `start`.
    std::optional<Time> earliest;
    bool before_pause = false; ///< In a file: the next second has no packets.
    Duration clock_steps{};    ///< The sum of the clock's steps so far; see common/clock.hpp.

    std::vector<SourceCounts> sources;
    std::vector<Network> local_networks; ///< Those of the interfaces.
    Totals totals;
    struct unread unread {};
    std::vector<SetSample> sets;                 ///< In the order of config->sets.
    std::array<Counter, FIXED_COUNTERS> fixed{}; ///< Indexed by enum fixed_counter.
    std::array<std::uint64_t, IRC_COMMANDS> irc{};
    /// Totals::blocked for each place in Blocks. Viewers do not get it.
    std::array<std::uint64_t, MAX_BLOCKS> blocked{};

    /// In no order, and a key may repeat. Empty unless config->needs_flows().
    std::vector<Flow> flows;
    /// Further flows. Only a sample that has been kept in analysis::RecentSamples has any.
    PackedFlows packed;
    /// IP traffic that is in none of those flows.
    Counter unattributed{};
    /// Estimates how many IP flows were folded. It is present if any flow was, even one of ARP.
    std::optional<flow_sketch> folded;
    /// The folded traffic of each host that was busy enough to get a summary. A host may repeat.
    std::vector<host_summary> summaries;
    /// The part of the folded traffic that belongs to floods with a narrow side.
    std::vector<Flood> floods;
    /// Whether flows outside `floods` were folded too.
    bool lost_others = false;

    std::array<Clues, CLUE_LOGS> clues; ///< Kept until attribution has read them.
    Attributions attributions;          ///< From attribution::with_attributions().
    DevicesPtr devices;                 ///< From there too. It is null while none is known.
    // These two are from there too, and are kept until the detectors have run.
    std::vector<Referral> referrals;
    std::vector<Hello> hellos;

    std::vector<Exchange>
        networks; ///< In the order of config->networks; from who::with_networks().

    std::shared_ptr<const Trace> trace; ///< Kept until the detectors have read it; see trace.hpp.
    ServiceSample services;             ///< From detect::with_findings().

    Findings findings; ///< From detect::with_findings().
    /// Those that were open during it, as they stood at its end. From user/incidents/.
    std::vector<IncidentPtr> incidents;

    std::vector<FeedFault> faults; ///< From detect::with_feed_health(); `warnings` has them too.
    bool from_mirror = false;      ///< With --mirror. Viewers do not get it.
    std::vector<Event> events;
    std::vector<std::string> warnings;

    /// Puts a record that is not empty into `floods`, `summaries` and `folded`.
    const Flood& add_flood(const FloodRecord& record) {
        const Flood& flood = floods.emplace_back(record.finish());
        const std::vector<host_summary> busy = record.busy_hosts(flood);
        summaries.insert(summaries.end(), busy.begin(), busy.end());
        record.add_flows_to(folded ? *folded : folded.emplace());
        return flood;
    }

    [[nodiscard]] std::size_t rows() const { return flows.size() + packed.size(); }

    void forget_lookups() {
        referrals = std::vector<Referral>();
        hellos = std::vector<Hello>();
    }

    /// The start, less all steps of the clock. Ages are measured by this.
    [[nodiscard]] Time steady_start() const { return start - clock_steps; }
    [[nodiscard]] Time steady_end() const { return steady_start() + length; }
};

using SamplePtr = std::shared_ptr<const Sample>;

} // namespace weir
