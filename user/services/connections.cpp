#include "user/services/connections.hpp"

#include <cstring>

namespace weir::services {
namespace {

using namespace std::chrono_literals;

/// The table is cut to half of this when it is full. One sample can add as many again, and each
/// takes about 500 bytes.
std::size_t most_connections() {
    return sized_for_machine(std::size_t{16384}, 2048);
}

/// A connection that is forgotten loses only its round trip and its site, so these can be short.
constexpr Duration open_lifetime = 10min, other_lifetime = 30s;

flow_key either_way(const flow_key& key) {
    const bool is_in_order = key.sport != key.dport
                                 ? key.sport > key.dport
                                 : std::memcmp(key.src, key.dst, sizeof key.src) < 0;
    return is_in_order ? key : reversed(key);
}

std::span<const Stamp> stamps_before(const Trace& trace, const TracedPacket& packet,
                                     std::uint32_t next) {
    const std::uint64_t tag = stamp_tag(packet.id.hash, next);
    return {std::ranges::lower_bound(trace.stamps, tag, {}, &Stamp::tag),
            std::ranges::upper_bound(trace.stamps, tag, {}, &Stamp::tag)};
}

} // namespace

void Connections::begin_sample(const Trace& trace) {
    if (!trace.is_full && std::memcmp(&masks_, &trace.masks, sizeof masks_) == 0)
        return;
    masks_ = trace.masks;
    for (std::size_t position = 0; position < table_.size(); ++position) {
        Entry& entry = table_[position];
        entry.connection.follow_masks(trace);
        if (entry.connection.is_cut() && !std::exchange(entry.is_active, true))
            active_.push_back(position);
    }
}

void Connections::add(const TracedPacket& packet, const Trace& trace,
                      const RoleJudge& is_from_client) {
    const Segment segment(packet);
    const bool may_open = segment.has(FLAG_SYN | FLAG_ACK) && !segment.has(FLAG_RST);
    if (!may_open && find(packet.key) == nullptr)
        return;
    const std::size_t known = table_.size();
    const std::uint32_t position = table_.place(either_way(packet.key));
    Entry& entry = table_[position];
    if (position == known || entry.connection.is_replaced_by(segment)) {
        entry.connection.report({segment.time, least_timeout}, replaced_);
        entry.connection = open(segment, trace, is_from_client);
    }
    entry.connection.add(segment, copies_);
    if (!std::exchange(entry.is_active, true))
        active_.push_back(position);
}

void Connections::add_error(const flow_key& key, std::uint32_t sequence, Outcome outcome) {
    if (Connection* connection = find(key); connection != nullptr && connection->key() == key)
        connection->add_error(sequence, outcome);
}

void Connections::end_sample(const Sample& sample, const Deadline& deadline,
                             std::vector<Observation>& observations) {
    add_flows_and_names(sample);
    std::ranges::move(std::exchange(replaced_, {}), std::back_inserter(observations));
    std::erase_if(active_, [&](std::uint32_t position) {
        Entry& entry = table_[position];
        entry.is_active = entry.connection.report(deadline, observations);
        return !entry.is_active;
    });
    if (table_.size() >= most_connections() || deadline.now >= next_forgetting_)
        forget_idle(deadline.now);
}

Connection* Connections::find(const flow_key& key) {
    Entry* entry = table_.find(either_way(key));
    return entry != nullptr ? &entry->connection : nullptr;
}

Connection Connections::open(const Segment& segment, const Trace& trace,
                             const RoleJudge& is_from_client) {
    const TracedPacket& packet = segment.packet;
    if (segment.has(FLAG_SYN))
        return {segment.has(FLAG_ACK) ? reversed(packet.key) : packet.key, segment, trace};

    // The SYN comes before the SYN+ACK, so the end with the earlier stamp is the client.
    const std::span own = stamps_before(trace, packet, packet.sequence());
    const std::span other = stamps_before(trace, packet, packet.acknowledged());
    const bool has_both = !own.empty() && !other.empty();
    const bool is_client = has_both ? own[0].time <= other[0].time : is_from_client(packet.key);
    Connection connection(is_client ? packet.key : reversed(packet.key), segment, trace);
    if (is_client && !own.empty())
        connection.add_stamps(segment, own, other);
    return connection;
}

void Connections::add_flows_and_names(const Sample& sample) {
    if (std::ranges::any_of(sample.trace->packets, &TracedPacket::is_cut))
        for (const Flow& flow : sample.flows)
            // Most flows are too short to be part of a transfer, and are spared the look-up.
            if (flow.tally.packets >= CONVERSATION_QUOTA / 4 && flow.key.proto == PROTO_TCP)
                if (Connection* found = find(flow.key); found != nullptr && found->is_cut())
                    found->add_counted(flow);

    for (const Attribution& named : sample.attributions.flows) {
        Connection* found = named.flow.proto == PROTO_TCP ? find(named.flow) : nullptr;
        if (found == nullptr)
            continue;
        if (const std::uint32_t site = named.site[named.flow == found->key() ? 1 : 0]; site != 0)
            found->site = sample.attributions.sites[site - 1];
    }
}

/// If too many remain, this keeps first those that await an outcome, and then those that are open.
void Connections::forget_idle(Time now) {
    next_forgetting_ = now + other_lifetime;
    std::vector<Entry> all = table_.release();
    std::vector<std::tuple<bool, bool, Time, Entry*>> kept;
    for (Entry& entry : all) {
        const Connection& each = entry.connection;
        if (now - each.latest() < (each.is_open() ? open_lifetime : other_lifetime))
            kept.emplace_back(entry.is_active, each.is_open(), each.latest(), &entry);
    }
    if (kept.size() > most_connections() / 2) {
        std::ranges::sort(kept, std::greater{});
        kept.resize(most_connections() / 2);
    }
    active_.clear();
    for (const auto& [is_active, is_open, latest, entry] : kept) {
        const std::uint32_t position = table_.place(entry->either);
        table_[position] = std::move(*entry);
        if (is_active)
            active_.push_back(position);
    }
}

} // namespace weir::services
