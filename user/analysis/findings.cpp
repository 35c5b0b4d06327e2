#include "user/analysis/findings.hpp"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "user/analysis/estimate.hpp"

namespace weir::analysis {
namespace {

constexpr std::size_t most_hashes = 4096;
constexpr std::size_t kept_flows = 2048;
constexpr std::size_t most_attacks = 256;
constexpr std::size_t most_offences = 4096;
/// Only peer-to-peer programs use more services than this. The highest ports are left out first,
/// and those are the ones that such programs use.
constexpr std::size_t most_services = 256;

void add_hashes(AddressSet& set, std::span<const std::uint64_t> sorted) {
    std::vector<std::uint64_t> all;
    std::ranges::set_union(set.hashes, sorted, std::back_inserter(all));
    set.whole &= all.size() <= most_hashes;
    all.resize(std::min(all.size(), most_hashes));
    set.hashes = std::move(all);
}

void add_flows(FlowSample& sum, const FlowSample& more) {
    sum.insert(sum.end(), more.begin(), more.end());
    if (sum.size() > 2 * kept_flows)
        sum = thinned(sum, kept_flows);
}

/// A sender has one verdict for its scans, and one for guessing.
auto subject_of(const Offence& offence) {
    return std::tuple(offence.sender, offence.kind.ends_with("-scan"));
}

/// Keeps them in the order of their subjects.
void add_offence(std::vector<Offence>& offences, const Offence& offence) {
    const auto place = std::ranges::lower_bound(offences, subject_of(offence), {}, subject_of);
    if (place == offences.end() || subject_of(*place) != subject_of(offence))
        offences.insert(place, offence);
    else if (offence.count >= place->count)
        *place = offence;
    if (offences.size() > most_offences)
        offences.erase(std::ranges::min_element(offences, {}, &Offence::count));
}

} // namespace

Thinning::Thinning(std::size_t budget, std::uint64_t flows, std::uint64_t bytes, std::uint64_t salt)
    : per_flow_(static_cast<double>(budget) / 2 / static_cast<double>(flows + 1)),
      per_byte_(static_cast<double>(budget) / 2 / static_cast<double>(bytes + 1)),
      salt_(mix64(salt)) {}

FlowSample thinned(FlowSpan flows, std::size_t budget) {
    if (flows.size() <= budget)
        return {flows.begin(), flows.end()};
    std::uint64_t weight = 0;
    for (const WeightedFlow& flow : flows)
        weight += flow.weight;
    const std::uint64_t bytes = traffic_of(flows).bytes;
    const Thinning thinning(budget, weight, bytes, bytes + budget);
    FlowSample kept;
    for (WeightedFlow flow : flows)
        if (thinning.keeps(flow))
            kept.push_back(flow);
    return kept;
}

Counter traffic_of(FlowSpan flows) {
    Counter sum{};
    for (const WeightedFlow& flow : flows)
        sum += flow.traffic();
    return sum;
}

void add_sources(AddressSet& set, FlowSpan flows) {
    std::vector<std::uint64_t> hashes;
    const auto flush = [&] {
        sort_unique(hashes);
        add_hashes(set, hashes);
        hashes.clear();
    };
    for (const WeightedFlow& flow : flows) {
        const std::uint64_t hash = address_hash(flow.key.src);
        sketch_add(set.sketch.data(), PEER_SKETCH_BITS, hash);
        if (set.whole && !std::ranges::binary_search(set.hashes, hash))
            hashes.push_back(hash);
        if (hashes.size() > most_hashes)
            flush();
    }
    flush();
}

void add_sketch(AddressSet& set, const PeerSketch& sketch) {
    merge_registers(set.sketch, sketch);
    set.whole = false;
}

std::uint64_t size_of(const AddressSet& set) {
    return std::max<std::uint64_t>(set.hashes.size(), set.whole ? 0 : estimate(set.sketch));
}

void add_services(std::vector<ServiceUse>& sum, std::span<const ServiceUse> more) {
    for (const ServiceUse& use : more) {
        const auto place = std::ranges::lower_bound(sum, use.service(), {}, &ServiceUse::service);
        if (place != sum.end() && place->service() == use.service())
            place->add(use);
        else
            sum.insert(place, use);
        if (sum.size() > most_services)
            sum.pop_back();
    }
}

void merge_attack(Attack& sum, const Attack& more) {
    if (more.target.mask < sum.target.mask)
        sum.target = more.target;
    for (const auto& [id, traffic] : more.vectors)
        sum.vectors[id] += traffic;
    add_hashes(sum.sources, more.sources.hashes);
    merge_registers(sum.sources.sketch, more.sources.sketch);
    sum.sources.whole &= more.sources.whole;
    sum.exact &= more.exact;
    add_flows(sum.flows, more.flows);
    add_flows(sum.others, more.others);
    add_services(sum.services, more.services);
}

void add_attack(std::vector<Attack>& attacks, Attack attack) {
    for (auto old = attacks.begin(); old != attacks.end();) {
        if (old->target.overlaps(attack.target)) {
            merge_attack(attack, *old);
            old = attacks.erase(old);
        } else {
            ++old;
        }
    }
    attacks.push_back(std::move(attack));
    if (attacks.size() > most_attacks)
        attacks.erase(std::ranges::min_element(
            attacks, {}, [](const Attack& each) { return traffic_of(each.flows).packets; }));
}

void add_networks(std::vector<Network>& sum, const std::vector<Network>& more) {
    for (const Network& network : more)
        if (sum.size() < 4 * most_attacks && std::ranges::find(sum, network) == sum.end())
            sum.push_back(network);
}

void add_findings(Findings& sum, const Findings& more) {
    for (const Attack& attack : more.attacks)
        add_attack(sum.attacks, attack);
    for (const Offence& offence : more.offences)
        add_offence(sum.offences, offence);
    for (const Offence& burst : more.bursts)
        add_offence(sum.bursts, burst);
    add_networks(sum.under_attack, more.under_attack);
    sum.partial |= more.partial;
}

std::size_t memory_of(const Findings& findings) {
    constexpr std::size_t usual_offence = 1024;
    std::size_t bytes = (findings.offences.size() + findings.bursts.size()) * usual_offence;
    for (const Attack& attack : findings.attacks)
        bytes += sizeof attack + attack.sources.hashes.capacity() * sizeof(std::uint64_t) +
                 (attack.flows.capacity() + attack.others.capacity()) * sizeof(WeightedFlow) +
                 attack.services.capacity() * sizeof(ServiceUse);
    return bytes;
}

} // namespace weir::analysis
