// Measures the number that a trigger's rule is about, for all rules but those on incidents.
#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "user/analysis/hash_cache.hpp"
#include "user/sensor/triggers/firing.hpp"
#include "user/sensor/triggers/host_meter.hpp"
#include "user/sensor/triggers/service_meter.hpp"

namespace weir::sensor {

/// A live sample begins on a whole second, but its length varies with how late it was taken.
inline constexpr auto clock_slack = std::chrono::milliseconds(60);
/// Measured seconds do not add up to round numbers, so for= and cooldown= allow this much less.
inline constexpr auto timing_slack = std::chrono::milliseconds(100);

struct NewFlowCounts {
    double all = 0, tcp = 0, udp = 0, icmp = 0;
};

/// Counts the IP flows that were not seen in the 30 s before, in bounded memory. When more flows
/// are about than it can remember, some count again.
class NewFlows {
public:
    void add(const Sample& sample, NewFlowCounts& counts);

private:
    static constexpr std::uint16_t remembered_seconds = 30;

    /// It grows to 1.3 million flows, in 16 MiB.
    analysis::HashCache<> seen_{remembered_seconds + 1, 1 << 18};
};

/// The traffic of one second of the clock. A reload cuts a second into several samples.
struct Second {
    Time end;
    Duration length{};
    std::vector<SamplePtr> samples;
    NewFlowCounts flows;
    bool cut_by_step = false; ///< The clock was set during it.
};

/// How a rule stands: for one incident, or else for the number that it is about.
struct Condition {
    bool holds = false;   ///< The rule holds, and has held for as long as for= demands.
    bool is_news = false; ///< The earlier firings have not told all, so another is wanted.
    bool is_over = false; ///< The trigger may re-arm.
};

/// Each call must be given the same trigger, or its successor with the same rule.
class Gauge {
public:
    /// Forgets what is usual. With `history_until`, the rule is silent until inherit() has brought
    /// what the history knows of the time before that.
    void learn_anew(const Trigger& trigger, std::optional<Time> history_until);
    [[nodiscard]] std::optional<Time> unlearned_until() const { return unlearned_until_; }
    void inherit(const std::vector<Usual>& learned);

    void count(const Trigger& trigger, const Sample& sample);
    /// Ends the second that was counted. Returns false if it is too incomplete to be judged.
    bool measure(const Trigger& trigger, const Second& second, const HostMeter& hosts);
    /// A file has no samples for its empty seconds. This measures such a lull.
    void measure_lull(const Trigger& trigger, Time start, Duration length, const HostMeter& hosts);

    /// Says how the rule stands once the latest measurement has lasted another `elapsed`.
    Condition step(const Trigger& trigger, Duration elapsed);
    [[nodiscard]] Duration time_met() const { return time_met_; }
    /// While a trigger is about to fire, this notes who sends and gets the second's traffic.
    void note_parties(const Trigger& trigger, const Second& second, bool is_armed);

    /// Fills in the value, for a firing or for the end of an excursion.
    void state_value(Firing& firing) const;
    /// Fills in the onset, whom to blame and which packets to capture.
    void explain(Firing& firing, const Second& second);
    void rearm() { told_.clear(); }

private:
    Measurement measure_traffic(const Trigger& trigger, const Second& second, double seconds);

    Counter traffic_{}; ///< In the current second.
    ServiceMeter services_;
    Measurement measured_;
    std::vector<Usual> usuals_; ///< For a rule on the usual: of bits, of packets, or both.
    std::size_t highest_ = 0;   ///< The one among them that gave the measurement.
    std::optional<Time> unlearned_until_;
    Duration time_met_{}, time_back_{}; ///< How long it has been past the threshold, or well back.
    std::set<Network> told_;            ///< The hosts that this excursion's firings were about.
    Parties parties_;
};

/// For each trigger, what the history in `directory` teaches up to `until`. It can be slow.
std::vector<std::vector<Usual>> usuals_from_history(const std::vector<Trigger>& triggers,
                                                    const std::string& directory, Time until);

} // namespace weir::sensor
