// Floods as a kind of alarm: how their findings add up, and when one has changed so much that an
// operator must hear of it again.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "user/detect/flood/description.hpp"
#include "user/detect/flood/filter.hpp"
#include "user/detect/flood/floods.hpp"
#include "user/detect/tracker.hpp"
#include "user/detect/vectors.hpp"

namespace weir::detect {
namespace {

double ratio(std::uint64_t one, std::uint64_t other) {
    return static_cast<double>(one) / static_cast<double>(std::max<std::uint64_t>(other, 1));
}

double share_of(Counter part, Counter whole) {
    return std::max(ratio(part.packets, whole.packets), ratio(part.bytes, whole.bytes));
}

bool has_vector(const Finding& flood, const std::string& name) {
    return std::ranges::count(flood.vectors, name, &Part::name) > 0;
}

/// Whether `second`, the latest second of a flood, has a strong new vector that would be lost in
/// `sum`, the flood so far: its share of the sum would be too small to get a name or a rule.
/// `known` has the vectors that are not new.
bool would_hide_a_vector(const Attack& sum, const Attack& second, const Finding& known) {
    const Counter in_second = second.traffic(), in_all = sum.traffic() + in_second;
    return std::ranges::any_of(second.vectors, [&](const auto& vector) {
        const auto& [id, traffic] = vector;
        return !has_vector(known, vector_name(id)) &&
               traffic.packets >= tuning::new_vector_packets &&
               share_of(traffic, in_second) >= tuning::new_vector_share &&
               share_of(traffic, in_all) < tuning::hidden_vector_share;
    });
}

class FloodTracker final : public Tracker {
public:
    explicit FloodTracker(const Incident& record)
        : attack_{record.network}, earlier_(record), was_announced_(record.id != 0) {}

    void add(Incident& record, Finding finding, const Sample& sample) override;
    [[nodiscard]] std::vector<std::string> changes(const Incident& announced,
                                                   const Incident& record) const override;
    bool prepare_event(Incident& record, const Sample& sample) override;

private:
    FloodFilter review_filter(const Config& config);

    Attack attack_;   ///< Since the sensor started, or since a new vector came.
    Finding earlier_; ///< What came before `attack_`.
    Time filter_due_; ///< By the steady clock.
    bool was_announced_;
    /// The rules that events have offered and not withdrawn, which an operator may have applied.
    /// After a restart they are not known until the filter has been worked out again.
    std::optional<std::vector<Rule>> offered_;
    bool offered_do_harm_ = false;
};

void FloodTracker::add(Incident& record, Finding finding, const Sample& sample) {
    if (record.id != 0 && would_hide_a_vector(attack_, *finding.attack, record)) {
        // The flood's totals so far are set aside, so that the new vector stands out. The honest
        // flows stay, since the filter must still spare them.
        earlier_ = static_cast<const Finding&>(record);
        attack_.vectors.clear();
        attack_.flows.clear();
    }
    merge_attack(attack_, *finding.attack);

    Finding sum =
        describe_attack(attack_, home_networks(*sample.config, sample.local_networks), earlier_);
    sum.filter = record.filter;
    if (const Time now = sample.steady_end(); now >= filter_due_) {
        filter_due_ =
            now + std::min<Duration>((record.latest - record.start) / tuning::review_one_in,
                                     tuning::longest_review_interval);
        sum.filter = review_filter(*sample.config);
    }
    static_cast<Finding&>(record) = std::move(sum);
}

/// Works out the filter anew, and checks that the rules offered so far are still harmless.
FloodFilter FloodTracker::review_filter(const Config& config) {
    Mitigation now = mitigation_for(attack_, config, earlier_.filter.unfiltered);
    if (!offered_)
        offered_ = std::move(now.rules);
    else if (was_announced_ && have_proved_harmful(*offered_, attack_))
        offered_do_harm_ = true;
    return std::move(now.filter);
}

std::vector<std::string> FloodTracker::changes(const Incident& announced,
                                               const Incident& record) const {
    std::vector<std::string> gained, phrases;
    for (const Part& vector : record.vectors)
        if (!has_vector(announced, vector.name))
            gained.push_back(vector.name);
    if (!gained.empty())
        phrases.push_back(fmt::format("has gained {}", fmt::join(gained, ", ")));
    if (record.network != announced.network)
        phrases.push_back("has spread from " + announced.network.short_text());
    const double growth = std::max(ratio(record.peak.pps, announced.peak.pps),
                                   ratio(record.peak.bps, announced.peak.bps));
    if (growth >= tuning::notable_growth)
        phrases.push_back(fmt::format("has grown {:.0f}-fold", growth));
    if (offered_do_harm_)
        phrases.emplace_back("needs its earlier filter removed, which has proved harmful");
    return phrases;
}

bool FloodTracker::prepare_event(Incident& record, const Sample& sample) {
    if (!attack_.flows.empty()) {
        Mitigation now = mitigation_for(attack_, *sample.config, earlier_.filter.unfiltered);
        record.filter = std::move(now.filter);
        if (!offered_ || offered_do_harm_ || !was_announced_)
            offered_.emplace();
        std::ranges::move(now.rules, std::back_inserter(*offered_));
    }
    was_announced_ = true;
    return std::exchange(offered_do_harm_, false);
}

void join_floods(Finding& later, const Finding& earlier) {
    later.attack = std::make_shared<Attack>(*later.attack);
    merge_attack(*later.attack, *earlier.attack);
    later.network = later.attack->target;
    later.traffic += earlier.traffic;
}

void describe_flood(Finding& flood, const Config& config, const std::vector<Network>& home) {
    const std::shared_ptr<const Attack> attack = flood.attack;
    flood = describe_attack(*attack, home);
    flood.filter = mitigation_for(*attack, config).filter;
}

std::unique_ptr<Tracker> track_flood(const Incident& record) {
    return std::make_unique<FloodTracker>(record);
}

} // namespace

const AlarmKind flood_target{.name = "flood-target",
                             .family = "floods",
                             .title = "flood at",
                             .role = AlarmKind::Role::victim,
                             .budget = &budgets::floods,
                             .make_detector = make<FloodDetector>,
                             // Attackers pulse their floods, and each pulse is not a new incident.
                             .idle_timeout = std::chrono::seconds(30),
                             .longest_timeout = std::chrono::seconds(30),
                             .most_in_window =
                                 256, // Each holds flow samples of up to half a megabyte.
                             .spreads = true,
                             .is_volumetric = true,
                             .join = join_floods,
                             .describe = describe_flood,
                             .make_tracker = track_flood};

} // namespace weir::detect
