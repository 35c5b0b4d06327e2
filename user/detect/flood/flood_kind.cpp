// Floods as a kind of alarm: what people read of one, and when it has changed so much that an
// operator must hear of it again.
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "user/detect/evidence.hpp"
#include "user/detect/filter/follower.hpp"
#include "user/detect/flood/floods.hpp"
#include "user/detect/tracker.hpp"
#include "user/detect/vectors.hpp"

namespace weir::detect {
namespace {

/// "syn to port 80" if most of the vector goes there, or else only "syn".
std::string vector_text(const std::string& name, const Attack& attack) {
    const auto named = std::ranges::find(attack.vectors, name,
                                         [](const auto& each) { return vector_name(each.first); });
    if (named == attack.vectors.end()) // It is known only from an earlier run or wave.
        return name;
    Map<std::uint32_t> by_port;
    std::uint64_t packets = 0;
    for (const WeightedFlow& flow : attack.flows)
        if (flow.vector_id() == named->first && flow_has_ports(&flow.key)) {
            by_port.entry(flow.key.dport).second += flow.packets();
            packets += flow.packets();
        }
    for (const auto& [port, amount] : ranked(by_port, 1))
        if (2 * amount > packets)
            return fmt::format("{} to port {}", name, port);
    return name;
}

/// The senders at home, and their shares of a flood's packets.
struct HomeSenders {
    Map<HostKey> packets; ///< Of the hosts that send enough for the flow sample to single them out.
    double named_share = 0;
    double other_share = 0; ///< Of the rest together, unless their addresses seem to be forged.
};

HomeSenders find_home_senders(const Attack& attack, const std::vector<Network>& home) {
    const auto all = static_cast<double>(traffic_of(attack.flows).packets);
    Map<HostKey, std::pair<std::uint64_t, std::uint64_t>> senders;
    for (const WeightedFlow& flow : attack.flows)
        if (within(home, source_of(flow).address())) {
            auto& [seen, packets] = senders.entry(source_of(flow)).second;
            seen += flow.own.packets;
            packets += flow.packets();
        }
    HomeSenders found;
    for (const auto& [host, counts] : senders.entries()) {
        const double share = static_cast<double>(counts.second) / all;
        const bool is_named =
            counts.first >= tuning::least_home_packets && share >= tuning::least_home_share;
        (is_named ? found.named_share : found.other_share) += share;
        if (is_named)
            found.packets.entry(host).second = counts.second;
    }
    const double unnamed = (1 - found.named_share) * static_cast<double>(attack.traffic().packets);
    if (unnamed < static_cast<double>(tuning::least_home_packets * size_of(attack.sources)))
        found.other_share = 0;
    return found;
}

/// "; about 60% sent by 10.0.0.7 at home", if hosts at home send a notable part of the flood.
/// A flood's only sender is named wherever it is.
std::string home_senders(const Attack& attack, const std::vector<Network>& home) {
    constexpr std::size_t most_named = 3;
    const auto [packets, named_share, other_share] = find_home_senders(attack, home);
    if (named_share + other_share < tuning::notable_home_share)
        return attack.sources.hashes.size() == 1 && attack.sources.whole && !attack.flows.empty()
                   ? "; sent by " + source_of(attack.flows[0]).address().text()
                   : "";

    auto busiest = ranked(packets, most_named);
    std::ranges::sort(busiest);
    std::vector<std::string> names;
    for (const auto& [host, amount] : busiest)
        names.push_back(host.address().text());
    std::string senders = fmt::to_string(fmt::join(names, ", "));
    if (names.empty() || other_share >= tuning::notable_home_share)
        senders += names.empty() ? "many hosts" : " and many more hosts";
    else if (packets.size() > names.size())
        senders += " and " + amount(packets.size() - names.size(), "more host");
    // It is an estimate, so it is rounded to 5%.
    const long percent = 5 * std::lround(20 * (named_share + other_share));
    return fmt::format("; {}sent by {} at home",
                       percent < 100 ? fmt::format("about {}% ", percent) : "", senders);
}

/// The busiest few, at the longest prefix where those have half of the packets.
Breakdown source_networks(const Attack& attack, Counter whole) {
    constexpr std::size_t most = 8;
    const Counter sampled = traffic_of(attack.flows);
    const auto scaled = [&](std::uint64_t part, auto unit) -> std::uint64_t {
        return std::llround(static_cast<double>(part) * static_cast<double>(whole.*unit) /
                            static_cast<double>(std::max<std::uint64_t>(sampled.*unit, 1)));
    };
    Breakdown networks;
    for (const auto& [ipv4_length, ipv6_length] :
         {std::pair(32U, 128U), {24, 48}, {16, 32}, {8, 16}}) {
        Map<HostKey> packets, bytes;
        for (const WeightedFlow& flow : attack.flows) {
            const HostKey network = Prefix::of(source_of(flow), ipv4_length, ipv6_length).first;
            packets.entry(network).second += flow.packets();
            bytes.entry(network).second += flow.bytes();
        }
        networks.clear();
        std::uint64_t held = 0;
        for (const auto& [network, amount] : ranked(packets, most)) {
            networks.push_back(
                {Prefix::of(network, ipv4_length, ipv6_length).network().short_text(),
                 {scaled(amount, &Counter::packets),
                  scaled(bytes.entry(network).second, &Counter::bytes)}});
            held += amount;
        }
        if (2 * held >= sampled.packets)
            break;
    }
    return networks;
}

/// "syn to port 80, ntp-reflection across 192.0.2.0/24: 5000 packets from 2500 sources"
std::string flood_evidence(const Finding& flood, const Attack& attack,
                           const std::vector<Network>& home) {
    std::vector<std::string> vectors;
    for (const Part& part : flood.vectors)
        vectors.push_back(vector_text(part.name, attack));
    const std::uint64_t packets =
        attack.exact ? flood.traffic.packets : rounded(flood.traffic.packets);
    const bool knows_sources = attack.exact && attack.sources.whole;
    const std::uint64_t sources = knows_sources ? flood.count : rounded(flood.count, packets);
    return fmt::format("{}{}: {} from {}{}", fmt::join(vectors, ", "),
                       attack.target.is_host() ? "" : " across " + attack.target.text(),
                       amount(packets, "packet", attack.exact),
                       amount(sources, "source", knows_sources), home_senders(attack, home));
}

/// The finding has no filter yet. `earlier` is what is known of the same flood from before
/// `attack`.
Finding describe_attack(const Attack& attack, const std::vector<Network>& home,
                        const Finding& earlier = {}) {
    const Counter traffic = earlier.traffic + attack.traffic();
    // The sketch of the sources errs by a few percent, either way.
    const std::uint64_t sources =
        std::min<std::uint64_t>(std::max(size_of(attack.sources), earlier.count), traffic.packets);
    Finding flood{.kind = &flood_target,
                  .network = attack.target,
                  .count = sources,
                  .traffic = traffic,
                  .vectors = earlier.vectors};
    for (const std::uint32_t id : main_vectors(attack)) {
        auto part = std::ranges::find(flood.vectors, vector_name(id), &Part::name);
        if (part == flood.vectors.end())
            part = flood.vectors.insert(part, {vector_name(id)});
        part->traffic += attack.vectors.at(id);
    }
    flood.sources = source_networks(attack, flood.traffic);
    flood.evidence = flood_evidence(flood, attack, home);
    return flood;
}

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
        : attack_{record.network}, earlier_(static_cast<const Finding&>(record)), filter_(record) {}

    void add(Incident& record, Finding finding, const Sample& sample) override {
        if (record.id != 0 && would_hide_a_vector(attack_, *finding.attack, record)) {
            // The flood's totals so far are set aside, so that the new vector stands out. The
            // honest packets stay, since the filter must still spare them.
            earlier_ = static_cast<const Finding&>(record);
            attack_.vectors.clear();
            attack_.flows.clear();
            attack_.packets.clear();
        }
        merge_attack(attack_, *finding.attack);
        static_cast<Finding&>(record) = describe_attack(
            attack_, home_networks(*sample.config, sample.local_networks), earlier_);
        filter_.follow(record, attack_, std::move(finding.attack), sample);
    }

    [[nodiscard]] std::vector<std::string> changes(const Incident& announced,
                                                   const Incident& record) const override {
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
        if (filter_.has_offered_harm())
            phrases.emplace_back("needs its earlier filter removed, which has proved harmful");
        return phrases;
    }

    bool prepare_event(Incident& record, const Sample& sample) override {
        return filter_.announce(record, attack_, sample);
    }

private:
    Attack attack_;   ///< Since the sensor started, or since a new vector came.
    Finding earlier_; ///< What came before `attack_`.
    FilterFollower filter_;
};

void join_floods(Finding& later, const Finding& earlier) {
    later.attack = std::make_shared<Attack>(*later.attack);
    merge_attack(*later.attack, *earlier.attack);
    later.network = later.attack->target;
    later.traffic += earlier.traffic;
    for (const auto& [age, traffic] : earlier.fresh)
        later.fresh[age] += traffic;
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
                             // Each holds samples of up to a megabyte.
                             .most_in_window = 256,
                             .spreads = true,
                             .is_volumetric = true,
                             .join = join_floods,
                             .describe = describe_flood,
                             .make_tracker = track_flood};

} // namespace weir::detect
