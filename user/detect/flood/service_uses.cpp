#include "user/detect/flood/service_uses.hpp"

#include "user/detect/vectors.hpp"

namespace weir::detect {
namespace {

HostKey user_of(const ServiceUse& use) {
    return HostKey::of(use.key.family, use.key.dst);
}

/// Sets the lengths of the IP packets from the sizes of their frames. The range allows for any
/// link's header, from none to Ethernet's with two tags, and for the padding of short frames.
void set_lengths(ServiceUse& use, std::uint64_t smallest, std::uint64_t largest) {
    constexpr std::uint64_t most_link_bytes = 22, padded = 68, longest = UINT16_MAX;
    use.shortest = smallest <= padded ? 0 : std::min(smallest - most_link_bytes, longest);
    use.longest = std::min(largest, longest);
}

/// It has no peers yet.
ServiceUse use_in(const WeightedFlow& flow) {
    ServiceUse use{.key = flow.key, .vector = flow.vector, .is_client = true};
    if (flow.vector == Vector::udp || flow.vector == Vector::reflection) {
        use.vector = Vector::udp;
        use.is_client = flow.vector == Vector::reflection ||
                        (looks_like_reply(flow.key) && !is_well_known(flow.key.dport));
    }

    // Only a flow's mean size is known. Several packets are taken to vary by as much as the mean,
    // and a datagram's last fragment can have any length.
    if (flow.vector == Vector::fragments)
        set_lengths(use, 0, UINT16_MAX);
    else if (flow.own.packets > 1)
        set_lengths(use, 0, 2 * flow.mean_size());
    else
        set_lengths(use, flow.mean_size(), flow.mean_size());
    return use;
}

} // namespace

void ServiceUses::begin_sample(Second now, std::vector<Network> home) {
    now_ = now;
    home_ = std::move(home);
    if (entries_.size() < tuning::most_service_uses)
        return;
    // The clients of a busy server are many, and must not push out the server's own entries.
    auto all = entries_.release();
    const auto kept = all.begin() + tuning::most_service_uses * 3 / 4;
    std::ranges::nth_element(all, kept, std::greater{}, [](const auto& each) {
        return std::pair(each.second.at_home, each.second.seen);
    });
    for (const auto& [hash, entry] : std::span(all.begin(), kept))
        entries_.entry(hash).second = entry;
}

ServiceUses::Entry* ServiceUses::entry_for(const ServiceUse& use) {
    const std::uint64_t hash = user_of(use).hash() + use.service();
    if (auto* known = entries_.find(hash))
        return &known->second;
    const bool at_home = within(home_, user_of(use).address());
    // The table is trimmed only between samples, and until then hosts at home get extra room.
    if (entries_.size() >= (at_home ? 2 * tuning::most_service_uses : tuning::most_service_uses))
        return nullptr;
    return &(entries_.entry(hash).second = {.at_home = at_home});
}

void ServiceUses::add(const WeightedFlow& flow) {
    const ServiceUse use = use_in(flow);
    Entry* entry = entry_for(use);
    if (entry == nullptr)
        return;
    if (std::exchange(entry->state, State::certain) == State::certain) {
        entry->use.add(use);
        entry->use.flows += entry->use.flows < UINT32_MAX ? 1 : 0;
    } else {
        entry->use = use;
    }
    entry->use.add_peer(source_of(flow).address());
    entry->seen = now_;
}

void ServiceUses::add_tentative(const WeightedFlow& flow) {
    const ServiceUse use = use_in(flow);
    Entry* entry = entry_for(use);
    if (entry == nullptr)
        return;
    if (entry->state == State::unused)
        *entry = {use, now_, State::tentative, entry->at_home};
    if (entry->state == State::tentative)
        entry->use.add_peer(source_of(flow).address());
}

void ServiceUses::forget_onset(std::span<const Target> found) {
    for (std::size_t i = 0; i < entries_.size() && !found.empty(); ++i) {
        Entry& entry = entries_[i].second;
        const auto is_in_onset = [&](const Target& target) {
            return entry.seen >= target.since && target.prefix.contains(user_of(entry.use));
        };
        if (entry.state == State::tentative && entry.seen + tuning::recent_seconds > now_ &&
            std::ranges::any_of(found, is_in_onset))
            entry.state = State::unused;
    }
}

void ServiceUses::describe(const Targets& targets, std::span<Finding> floods) const {
    if (floods.empty())
        return;
    std::map<const Target*, std::vector<ServiceUse>> by_target;
    for (const auto& [hash, entry] : entries_.entries())
        if (const Target* target = targets.find(user_of(entry.use));
            target != nullptr && entry.state != State::unused)
            by_target[target].push_back(entry.use);
    for (Finding& flood : floods)
        add_services(flood.attack->services,
                     by_target[targets.find(HostKey::of(flood.network.address))]);
}

} // namespace weir::detect
