#include "user/detect/scan/failures.hpp"

#include "user/analysis/estimate.hpp"
#include "user/detect/vectors.hpp"

namespace weir::detect {
namespace {

bool is_traceroute(const flow_key& key) {
    constexpr std::uint16_t first = 33434, hops_and_tries = 256;
    return key.proto == PROTO_UDP && key.dport >= first && key.dport < first + hops_and_tries;
}

} // namespace

void Overflow::add(const Failure::Key& key) {
    const auto words = std::bit_cast<std::array<__be32, 4>>(key.target.address().bytes);
    sketch_add(targets.data(), PEER_SKETCH_BITS, address_hash(words.data()));
    sketch_add(services.data(), PEER_SKETCH_BITS, mix64(key.service));
}

void Failures::begin_sample(Second now) {
    now_ = now;
    if (now >= compacted_at_ + tuning::compaction_interval)
        compact();
}

void Failures::add(const WeightedFlow& probe, Credit& credit, Second memory) {
    if (failures_.size() >= tuning::most_failures || senders_.size() >= tuning::most_failures)
        compact();
    const HostKey host = source_of(probe);
    const Failure::Key key{destination_of(probe), place_sender(host), service_of(probe.key)};
    Sender& sender = senders_[key.sender].second;
    Entry* known = failures_.find(key);
    const bool is_new = known == nullptr || known->second.expiry <= now_;
    Failure failure{.latest = now_,
                    .vector = probe.vector,
                    .outcome = probe.probe,
                    .is_lookup = is_lookup(probe.key),
                    .source_port = probe.key.sport};
    failure.exemption = is_new ? credit.spend(probe.key) : known->second.exemption;
    if (is_traceroute(probe.key))
        failure.exemption = Exemption::routine;
    // A monitor comes back with a new attempt each time. So does a scanner that repeats its scan,
    // but that has too few successes to pay for them.
    if (!is_new) {
        const Failure& before = known->second;
        const bool comes_back =
            now_ >= before.latest + tuning::least_schedule_gap &&
            (probe.key.proto != PROTO_TCP || probe.key.sport != before.source_port);
        failure.returns =
            std::min<unsigned>(before.returns + (comes_back ? 1 : 0), tuning::scheduled_returns);
        if (comes_back && failure.returns == tuning::scheduled_returns &&
            !is_worm_port(key.service) &&
            (failure.exemption != Exemption::none || credit.spend(probe.key) != Exemption::none))
            failure.exemption = Exemption::routine;
    }
    failure.expiry =
        now_ + (failure.is_lookup ? std::min(tuning::lookup_lifetime, memory) : memory);

    if (known != nullptr) {
        failure.previous = known->second.previous;
        if (!is_new && known->second.latest == now_) { // Flows come in no order.
            failure.vector = std::min(failure.vector, known->second.vector);
            failure.outcome = std::max(failure.outcome, known->second.outcome);
        }
        known->second = failure;
    } else if (sender.failures < tuning::most_sender_failures) {
        link(key, failure);
    }
    if (failure.exemption == Exemption::routine)
        return;
    if (probe.weight > 1 || (known == nullptr && sender.failures >= tuning::most_sender_failures))
        overflow(host, key, probe.weight, failure.expiry);
    if (!std::exchange(sender.active, true))
        active_.push_back(host);
}

std::uint32_t Failures::place_sender(const HostKey& host) {
    const std::size_t known = senders_.size();
    const std::uint32_t place = senders_.place(host);
    if (place == known) {
        Sender& sender = senders_[place].second;
        sender.subnet = subnets_.place(Prefix::subnet(host).first);
        sender.previous = std::exchange(subnets_[sender.subnet].second.last, place + 1);
    }
    return place;
}

void Failures::link(const Failure::Key& key, const Failure& failure) {
    Sender& sender = senders_[key.sender].second;
    const std::uint32_t place = failures_.place(key);
    Failure& linked = failures_[place].second = failure;
    linked.previous = std::exchange(sender.last, place + 1);
    ++sender.failures;
    ++subnets_[sender.subnet].second.failures;
}

void Failures::overflow(const HostKey& sender, const Failure::Key& key, std::uint32_t weight,
                        Second expiry) {
    if (overflows_.size() >= tuning::most_overflows && !overflows_.contains(sender))
        return;
    Overflow& more = overflows_[sender];
    if (more.expiry <= now_)
        more = {};
    more.add(key);
    more.attempts += weight;
    more.expiry = std::max(more.expiry, expiry);
}

void Failures::add_targets(const HostKey& sender, const PeerSketch& targets) {
    if (const auto more = overflows_.find(sender); more != overflows_.end())
        merge_registers(more->second.targets, targets);
}

void Failures::forget(const Prefix& target, Second since) {
    for (std::size_t i = 0; i < failures_.size(); ++i)
        if (auto& [key, failure] = failures_[i];
            failure.latest >= since && target.contains(key.target))
            failure.expiry = 0;
}

/// When room is short, this keeps the senders and subnets that failed most. A flood's forged
/// sources fail only once or twice in each subnet, so they are forgotten before a slow scanner is.
void Failures::compact() {
    compacted_at_ = now_;
    std::erase_if(overflows_, [&](const auto& entry) { return entry.second.expiry <= now_; });
    const std::vector<Entry> old = failures_.release();
    const auto senders = senders_.release();
    const std::size_t subnets = subnets_.release().size();
    const bool is_short = old.size() > tuning::most_failures / 2;

    std::vector<std::uint32_t> by_sender(senders.size()), by_subnet(subnets);
    std::vector<const Entry*> kept;
    for (auto entry = old.rbegin(); entry != old.rend(); ++entry) {
        const auto& [key, failure] = *entry;
        const auto& [host, sender] = senders[key.sender];
        if (failure.expiry <= now_)
            continue;
        if (++by_sender[key.sender] <= tuning::kept_sender_failures || !is_short) {
            kept.push_back(&*entry);
            ++by_subnet[sender.subnet];
        } else if (failure.exemption != Exemption::routine) {
            overflow(host, key, 1, failure.expiry);
        }
    }
    // Senders that failed more than once come first, and then the subnets that did.
    const auto worth = [&](const Entry* entry) {
        const std::uint32_t sender = entry->first.sender;
        return std::pair(
            std::min(by_sender[sender], tuning::persistent_failures),
            std::min(by_subnet[senders[sender].second.subnet], tuning::persistent_failures));
    };
    std::ranges::stable_sort(kept, std::greater{}, worth);
    kept.resize(std::min<std::size_t>(kept.size(), tuning::most_failures / 2));
    std::ranges::sort(kept);
    for (const Entry* entry : kept) {
        Failure::Key key = entry->first;
        key.sender = place_sender(senders[key.sender].first);
        link(key, entry->second);
    }
}

std::vector<HostKey> Failures::take_active() {
    sort_unique(active_);
    for (const HostKey& host : active_)
        if (auto* sender = senders_.find(host))
            sender->second.active = false;
    return std::exchange(active_, {});
}

std::vector<const Failures::Entry*> Failures::of_host(const HostKey& sender) const {
    std::vector<const Entry*> all;
    const auto* found = senders_.find(sender);
    for (std::uint32_t next = found != nullptr ? found->second.last : 0; next != 0;
         next = failures_[next - 1].second.previous)
        if (failures_[next - 1].second.expiry > now_)
            all.push_back(&failures_[next - 1]);
    return all;
}

const Overflow* Failures::overflow_of(const HostKey& sender) const {
    const auto found = overflows_.find(sender);
    return found != overflows_.end() && found->second.expiry > now_ ? &found->second : nullptr;
}

std::vector<HostKey> Failures::senders_in(const Prefix& subnet) const {
    std::vector<HostKey> all;
    const auto* found = subnets_.find(subnet.first);
    for (std::uint32_t next = found != nullptr ? found->second.last : 0; next != 0;
         next = senders_[next - 1].second.previous)
        all.push_back(senders_[next - 1].first);
    return all;
}

std::uint64_t Failures::most_of(const Prefix& host_or_subnet) const {
    const auto failures = [](const auto* found) {
        return found != nullptr ? found->second.failures : 0;
    };
    return host_or_subnet.host_bits() == 0 ? failures(senders_.find(host_or_subnet.first))
                                           : failures(subnets_.find(host_or_subnet.first));
}

} // namespace weir::detect
