#include "user/detect/suspects.hpp"

#include <cmath>

#include "user/detect/flood/description.hpp"
#include "user/detect/kinds.hpp"
#include "user/detect/scan/estimates.hpp"
#include "user/detect/vectors.hpp"

namespace weir::detect {
namespace {

/// The largest first. What has under a fiftieth is the noise that comes with or without a flood.
std::vector<std::uint32_t> main_vectors(const Attack& attack) {
    constexpr std::uint64_t minor = 50;
    const Counter all = attack.traffic();
    Map<std::uint32_t> bytes;
    for (const auto& [id, traffic] : attack.vectors)
        if (traffic.packets * minor >= all.packets || traffic.bytes * minor >= all.bytes)
            bytes.entry(id).second = traffic.bytes;
    std::vector<std::uint32_t> ids;
    for (const auto& [id, amount] : ranked(bytes, bytes.size()))
        ids.push_back(id);
    // Fragments may be most of the bytes, but they are what another vector is cut into.
    std::stable_partition(ids.begin(), ids.end(), [](std::uint32_t id) {
        return id >> 16 != static_cast<unsigned>(Vector::fragments);
    });
    return ids;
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

} // namespace

Suspect suspect_of(const Attack& attack, const std::vector<Network>& home, const Suspect& earlier) {
    const Counter traffic = earlier.traffic + attack.traffic();
    // The sketch of the sources errs by a few percent, either way.
    const std::uint64_t sources =
        std::min<std::uint64_t>(std::max(size_of(attack.sources), earlier.count), traffic.packets);
    Suspect suspect{
        {attack.target, std::string(flood_target.name), sources}, traffic, earlier.vectors};
    for (const std::uint32_t id : main_vectors(attack)) {
        auto part = std::ranges::find(suspect.vectors, vector_name(id), &Part::name);
        if (part == suspect.vectors.end())
            part = suspect.vectors.insert(part, {vector_name(id)});
        part->traffic += attack.vectors.at(id);
    }
    suspect.sources = source_networks(attack, suspect.traffic);
    suspect.evidence = flood_evidence(suspect, attack, home);
    return suspect;
}

Mitigation mitigation_of(const Attack& attack, const Config& config, const Suspect& earlier) {
    return mitigation_for(attack, main_vectors(attack), !config.decapsulates(),
                          earlier.filter.unfiltered);
}

std::vector<Suspect> find_suspects(const Window& window, const ReportRequest& request,
                                   const std::function<const HostGraph&()>& graph,
                                   std::size_t most) {
    const Findings& findings = window.findings();
    const auto is_asked_for = [&](const Network& network) {
        return !request.host || network.overlaps(*request.host);
    };
    std::vector<Suspect> suspects;
    for (const Attack& attack : findings.attacks)
        if (is_asked_for(attack.target) && !request.of_bursts)
            suspects.emplace_back(suspect_of(attack, window.counters.home())).filter =
                mitigation_of(attack, *window.counters.config()).filter;

    Findings all{.offences = request.of_bursts ? findings.bursts : findings.offences};
    if (findings.partial)
        add_findings(all, {.offences = estimate_scans(graph(), request, findings.attacks)});
    for (const Offence& offence : all.offences)
        if (is_asked_for(offence.sender))
            suspects.push_back({offence});

    std::ranges::sort(suspects, [](const Suspect& left, const Suspect& right) {
        return std::tie(right.count, left.sender, left.kind) <
               std::tie(left.count, right.sender, right.kind);
    });
    suspects.resize(std::min(suspects.size(), most));
    return suspects;
}

} // namespace weir::detect
