// Both directions of a flow on one row.
#include "user/detect/conversations.hpp"
#include "user/lists/definition.hpp"

namespace weir::lists {
namespace {

struct Conversation {
    flow_key key; ///< From the client to the server.
    Counter up, down;
    const std::string* site = nullptr;
    const Process* process = nullptr;
    Delay rtt;
    std::uint64_t segments = 0, retransmitted = 0, spurious = 0;

    [[nodiscard]] Endpoint client() const { return {Flow{key}.source(), key.sport}; }
    [[nodiscard]] Endpoint server() const { return {Flow{key}.destination(), key.dport}; }

    /// By bytes, then packets, then key.
    bool operator<(const Conversation& other) const {
        const Counter ours = up + down, theirs = other.up + other.down;
        if (ours != theirs)
            return std::tie(ours.bytes, ours.packets) > std::tie(theirs.bytes, theirs.packets);
        return in_order(key) < in_order(other.key);
    }
};

void offer_pair(TopN<Conversation>& top, const Flow& flow, const FlowTable& table) {
    const flow_key back = reversed(flow.key);
    const Flow* reply = back == flow.key ? nullptr : table.find(back);
    if (detect::is_from_client(flow, reply))
        top.offer({flow.key, flow.traffic(), reply != nullptr ? reply->traffic() : Counter{}});
    else if (reply == nullptr)
        top.offer({back, {}, flow.traffic()});
}

bool has_own_ports(const flow_key& key) {
    return protocol_has_ports(key.proto) && (key.sport | key.dport) != 0;
}

/// ICMP has a flow for each type and code, but the list shows one conversation for two hosts.
void add_without_ports(FlowTable& table, const Flow& flow) {
    flow_key key = flow.key;
    key.sport = key.dport = 0;
    table.entry(key).tally += flow.tally;
}

/// Each gets the site and the process that had most of its bytes, and the client's process first.
void add_parties_to(std::span<Conversation> leaders, const AttributionStore& store) {
    struct Parties {
        PartyBytes site, client, server;
    };
    Map<flow_key, Parties> parties;
    for (const Conversation& each : leaders)
        parties.entry(each.key);
    store.each([&](Attribution each) {
        if (!has_own_ports(each.flow))
            each.flow.sport = each.flow.dport = 0;
        for (const std::size_t client : {0, 1})
            if (auto* entry = parties.find(client == 0 ? each.flow : reversed(each.flow))) {
                entry->second.site[each.site[0] | each.site[1]] += each.traffic.bytes;
                entry->second.client[each.process[client]] += each.traffic.bytes;
                entry->second.server[each.process[1 - client]] += each.traffic.bytes;
            }
    });
    for (Conversation& each : leaders) {
        const auto& [site, client, server] = parties.entry(each.key).second;
        each.site = main_party(site, store.sites());
        each.process = main_party(client, store.processes());
        each.process =
            each.process != nullptr ? each.process : main_party(server, store.processes());
    }
}

void add_quality_to(Conversation& conversation, const ServiceStore& store) {
    if (const ConversationQuality* quality = store.conversation(conversation.key)) {
        const auto rtt = std::chrono::ceil<std::chrono::microseconds>(quality->rtt);
        conversation.rtt.microseconds = rtt.count();
        conversation.segments = quality->segments;
        conversation.retransmitted = quality->retransmitted;
        conversation.spurious = quality->spurious;
    }
}

Top<Conversation> top_conversations(const Tables& tables, std::size_t rows) {
    TopN<Conversation> top(rows);
    const FlowTable& table = tables.window.store().rows;
    FlowTable portless;
    for (std::size_t i = 0; i < table.size(); ++i) {
        if (i + prefetch_distance < table.size())
            table.prefetch(reversed(table[i + prefetch_distance].key));
        if (!tables.covers(table[i]))
            continue;
        if (has_own_ports(table[i].key))
            offer_pair(top, table[i], table);
        else
            add_without_ports(portless, table[i]);
    }
    for (const Flow& flow : portless.entries())
        offer_pair(top, flow, portless);
    Top<Conversation> leaders = top.finish();
    if (const AttributionStore& store = tables.window.attributions(); store.size() > 0)
        add_parties_to(leaders.entries, store);
    for (Conversation& each : leaders.entries)
        add_quality_to(each, tables.window.services());
    return leaders;
}

} // namespace

void add_conversations(Definitions& definitions) {
    const List list{.path = "conversations",
                    .title = "Conversations",
                    .directive = "topn_conversations",
                    .id = 13,
                    .first_columns = 5,
                    .digest_rows = 200,
                    .brief_rows = 5};
    const auto was_traced = [](const Row& row) { return row.count("segments") > 0; };
    const Fields<Conversation> fields{
        {1, "proto", "Protocol", kind::protocol, [](auto& c) { return c.key.proto; }},
        {2, "client cport", "Client", kind::endpoint, &Conversation::client},
        {3, "server sport", "Server", kind::endpoint, &Conversation::server},
        {4, "up", "Up", kind::traffic, &Conversation::up},
        {5, "down", "Down", kind::traffic, &Conversation::down},
        {6, "name", "Site", kind::site, [](auto& c) { return c.site != nullptr ? *c.site : ""; }},
        {7, "process", "Process", kind::process,
         [](auto& c) { return c.process != nullptr ? *c.process : Process{}; }},
        {8, "rtt", "", kind::detail<Delay>.most(), &Conversation::rtt},
        {9, "segments", "", kind::detail<std::uint64_t>.summed(), &Conversation::segments},
        {10, "retransmitted", "", kind::count.summed().only_if(was_traced),
         &Conversation::retransmitted},
        {11, "spurious", "", kind::count.summed().only_if(was_traced), &Conversation::spurious},
    };
    definitions.emplace_back(list, fields, top_conversations);
}

} // namespace weir::lists
