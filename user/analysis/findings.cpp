#include "user/analysis/findings.hpp"

#include <algorithm>
#include <iterator>
#include <map>

#include "user/analysis/estimate.hpp"

namespace weir::analysis {
namespace {

constexpr std::size_t most_hashes = 4096;
/// A flood's packets are much alike, so it takes fewer of them than of its flows or of honest ones.
constexpr std::size_t kept_flows = 2048, kept_flood_packets = 1024;
constexpr std::size_t most_networks = 1024;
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

Counter sum_of_traffic(const auto& flows) {
    Counter sum{};
    for (const WeightedFlow& flow : flows)
        sum += flow.traffic();
    return sum;
}

template <typename Item>
std::vector<Item> thin(std::span<const Item> items, std::size_t budget) {
    if (items.size() <= budget)
        return {items.begin(), items.end()};
    std::uint64_t weight = 0;
    for (const Item& item : items)
        weight += item.weight;
    const std::uint64_t bytes = sum_of_traffic(items).bytes;
    const Thinning thinning(budget, weight, bytes, bytes + budget);
    std::vector<Item> kept;
    for (Item item : items)
        if (thinning.keeps(item))
            kept.push_back(item);
    return kept;
}

void add_sampled(auto& sum, const auto& more, std::size_t kept) {
    sum.insert(sum.end(), more.begin(), more.end());
    if (sum.size() > 2 * kept)
        sum = thinned(sum, kept);
}

} // namespace

Thinning::Thinning(std::size_t budget, std::uint64_t flows, std::uint64_t bytes, std::uint64_t salt)
    : per_flow_(static_cast<double>(budget) / 2 / static_cast<double>(flows + 1)),
      per_byte_(static_cast<double>(budget) / 2 / static_cast<double>(bytes + 1)),
      salt_(mix64(salt)) {}

FlowSample thinned(FlowSpan flows, std::size_t budget) {
    return thin(flows, budget);
}

PacketSample thinned(PacketSpan packets, std::size_t budget) {
    return thin(packets, budget);
}

PacketSample thinned_evenly(PacketSample packets, std::size_t budget) {
    if (packets.size() <= budget)
        return packets;
    std::ranges::sort(packets, {}, [](const SampledPacket& packet) {
        const Headers& headers = packet.headers;
        return std::tuple(packet.vector_id(), headers.tcp_header, headers.length, headers.window,
                          packet.key.dport, flow_hash(&packet.key));
    });
    std::map<std::uint32_t, std::uint64_t> bytes;
    for (const SampledPacket& packet : packets)
        bytes[packet.vector_id()] += packet.bytes();
    const std::size_t for_each_vector = std::max<std::size_t>(budget / bytes.size(), 1);

    // Think of each vector's bytes as a line, with marks at equal steps from a random start. A
    // packet stands for one step for each mark that falls within it.
    PacketSample kept;
    std::uint64_t step = 0, position = 0;
    for (std::size_t i = 0; i < packets.size(); ++i) {
        SampledPacket packet = packets[i];
        if (i == 0 || packets[i - 1].vector_id() != packet.vector_id()) {
            step = bytes[packet.vector_id()] / for_each_vector + 1;
            position = mix64(bytes[packet.vector_id()]) % step;
        }
        position += packet.bytes();
        if (const std::uint64_t share = position / step * step; share > 0) {
            packet.own = {share / std::max<std::uint64_t>(packet.mean_size(), 1) + 1, share};
            packet.weight = 1;
            kept.push_back(packet);
        }
        position %= step;
    }
    return kept;
}

Counter traffic_of(FlowSpan flows) {
    return sum_of_traffic(flows);
}

Counter traffic_of(PacketSpan packets) {
    return sum_of_traffic(packets);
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
    add_sampled(sum.flows, more.flows, kept_flows);
    sum.packets.insert(sum.packets.end(), more.packets.begin(), more.packets.end());
    if (sum.packets.size() > 2 * kept_flood_packets)
        sum.packets = thinned_evenly(std::move(sum.packets), kept_flood_packets);
    add_sampled(sum.honest, more.honest, kept_flows);
    if (sum.peers.size() < Attack::most_peers)
        sum.peers.insert(sum.peers.end(), more.peers.begin(), more.peers.end());
    sort_unique(sum.peers);
    add_services(sum.services, more.services);
}

void join(Finding& later, const Finding& earlier) {
    if (later.kind->join != nullptr)
        later.kind->join(later, earlier);
    else if (earlier.count > later.count)
        later = earlier;
}

void add_finding(std::vector<Finding>& sum, Finding finding) {
    const AlarmKind& kind = *finding.kind;
    // Networks that overlap lie side by side in this order. So the earlier findings of the subject
    // are the one before its place, or those from its place on.
    auto place = std::ranges::lower_bound(sum, finding.subject(), {}, &Finding::subject);
    const auto is_same = [&](const Finding& old) {
        return old.subject().is_same(finding.subject());
    };
    if (place != sum.begin() && is_same(place[-1]))
        --place;
    auto last = place;
    for (; last != sum.end() && is_same(*last); ++last)
        join(finding, *last);
    if (place == last) {
        sum.insert(place, std::move(finding));
    } else {
        *place = std::move(finding);
        sum.erase(place + 1, last);
    }
    const auto family_of = [](const Finding& each) { return each.kind->family; };
    const std::span<const Finding> family(
        std::ranges::lower_bound(sum, kind.family, {}, family_of),
        std::ranges::upper_bound(sum, kind.family, {}, family_of));
    if (family.size() <= kind.most_in_window)
        return;
    const auto smallest = std::ranges::min_element(family, {}, [](const Finding& each) {
        return std::pair(each.count, each.traffic.packets);
    });
    sum.erase(sum.begin() + (&*smallest - sum.data()));
}

void add_findings(std::vector<Finding>& sum, std::vector<Finding> more) {
    std::ranges::stable_sort(more, {}, &Finding::subject); // So that few of `sum` have to move.
    for (Finding& finding : more)
        add_finding(sum, std::move(finding));
}

void add_networks(std::vector<Network>& sum, const std::vector<Network>& more) {
    for (const Network& network : more)
        if (sum.size() < most_networks && std::ranges::find(sum, network) == sum.end())
            sum.push_back(network);
}

void add_findings(Findings& sum, const Findings& more) {
    add_findings(sum.all, more.all);
    add_findings(sum.bursts, more.bursts);
    add_networks(sum.under_attack, more.under_attack);
    sum.partial |= more.partial;
}

std::size_t memory_of(const Findings& findings) {
    constexpr std::size_t typical_finding = 1024;
    std::size_t bytes = (findings.all.size() + findings.bursts.size()) * typical_finding;
    for (const Finding& finding : findings.all)
        if (const auto& attack = finding.attack)
            bytes +=
                sizeof *attack + attack->sources.hashes.capacity() * sizeof(std::uint64_t) +
                attack->flows.capacity() * sizeof(WeightedFlow) +
                (attack->packets.capacity() + attack->honest.capacity()) * sizeof(SampledPacket) +
                attack->services.capacity() * sizeof(ServiceUse);
    return bytes;
}

} // namespace weir::analysis
