#include "user/analysis/service_store.hpp"

#include "user/model/trouble.hpp"

namespace weir::analysis {
namespace {

std::size_t buckets_of(const Quality& quality) {
    return quality.server_rtt.buckets.size() + quality.client_rtt.buckets.size() +
           quality.response.buckets.size();
}

/// Keeps the half of a table that has the most by `size`. Of equal entries it keeps the earlier.
template <typename Traits>
void keep_larger_half(FlatTable<Traits>& table, std::uint64_t Traits::Entry::*size) {
    std::vector<typename Traits::Entry> entries = table.release();
    std::ranges::stable_sort(entries, std::greater{}, size);
    entries.resize(entries.size() / 2);
    for (auto& entry : entries)
        table.entry(Traits::key(entry)) = entry;
}

} // namespace

std::size_t memory_of(const ServiceSample& sample) {
    std::size_t bytes = sample.conversations.size() * sizeof(ConversationQuality);
    for (const ServiceQuality& each : sample.services)
        bytes += sizeof each + each.site.size() + buckets_of(each.quality) * sizeof(Delays::Bucket);
    for (const FailedName& each : sample.failed_names)
        bytes += sizeof each + each.name.size();
    return bytes;
}

std::uint32_t ServiceStore::ServiceTraits::hash(const Key& key) {
    const auto& [service, site] = key;
    return scramble(HostKey::of(service.server).hash() + port_id(service.proto, service.port)) ^
           hash_of_text(site);
}

void ServiceStore::add(const ServiceSample& sample) {
    for (const ServiceQuality& service : sample.services)
        add_service(service);
    for (const FailedName& name : sample.failed_names)
        add_name(name);
    for (const ConversationQuality& conversation : sample.conversations)
        add_conversation(conversation);
}

const ConversationQuality* ServiceStore::conversation(const flow_key& key) const {
    const ConversationQuality* found = conversations_.find(key);
    return found != nullptr ? found : conversations_.find(reversed(key));
}

void ServiceStore::add_service(const ServiceQuality& more) {
    total_.of(more.service.proto) += more.quality;
    const std::size_t known = services_.size();
    ServiceQuality& sum = services_.entry(ServiceTraits::key(more));
    const bool is_new = services_.size() > known;
    sum.sole_client =
        is_new || sum.sole_client == more.sole_client ? more.sole_client : std::nullopt;
    buckets_ -= buckets_of(sum.quality);
    sum.quality += more.quality;
    buckets_ += buckets_of(sum.quality);
    if (services_.size() >= most_services || buckets_ >= most_buckets)
        cut_services();
}

// Every port that a scan tries is in trouble, so trouble alone would let a scan push out all the
// healthy services. The worst, the most called and the largest senders take turns instead.
void ServiceStore::cut_services() {
    std::vector<ServiceQuality> all = services_.release();
    std::vector<std::pair<Rank, std::size_t>> ranked;
    ranked.reserve(all.size());
    for (std::size_t i = 0; i < all.size(); ++i)
        ranked.emplace_back(rank_of(all[i].quality), i);
    std::array<decltype(ranked), std::tuple_size_v<Rank>> orders;
    for (std::size_t figure = 0; figure < orders.size(); ++figure) {
        orders[figure] = ranked;
        std::ranges::stable_sort(orders[figure], std::greater{},
                                 [figure](const auto& each) { return each.first[figure]; });
    }

    buckets_ = 0;
    std::vector<bool> is_kept(all.size());
    for (std::size_t turn = 0; turn < all.size() * orders.size(); ++turn) {
        if (2 * services_.size() >= most_services || 2 * buckets_ >= most_buckets)
            return;
        const std::size_t next = orders[turn % orders.size()][turn / orders.size()].second;
        if (is_kept[next])
            continue;
        is_kept[next] = true;
        buckets_ += buckets_of(all[next].quality);
        ServiceQuality& place = services_.entry(ServiceTraits::key(all[next]));
        place = std::move(all[next]);
    }
}

void ServiceStore::add_name(const FailedName& more) {
    names_.entry(NameTraits::key(more)).count += more.count;
    if (names_.size() >= most_names)
        keep_larger_half(names_, &FailedName::count);
}

void ServiceStore::add_conversation(const ConversationQuality& more) {
    ConversationQuality& sum = conversations_.entry(more.key);
    sum.rtt = std::max(sum.rtt, more.rtt);
    sum.segments += more.segments;
    sum.retransmitted += more.retransmitted;
    sum.spurious += more.spurious;
    if (conversations_.size() >= most_conversations)
        keep_larger_half(conversations_, &ConversationQuality::segments);
}

} // namespace weir::analysis
