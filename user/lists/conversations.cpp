// Both directions of a flow on one row.
#include "user/lists/definition.hpp"

namespace weir::lists {
namespace {

struct Conversation {
    flow_key key; ///< From the client to the server.
    Counter up, down;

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

/// 1 if the flow opened a connection, -1 if it only accepted one, and else 0.
int initiative(const flow_tally& tally) {
    return tally.syn > tally.synack ? 1 : -int{tally.synack > 0};
}

/// Whether `flow` is the client's. Of a flow and its reply, exactly one is.
bool is_from_client(const Flow& flow, const Flow* reply) {
    const flow_key& key = flow.key;
    const int lead = initiative(flow.tally) - (reply != nullptr ? initiative(reply->tally) : 0);
    if (lead != 0)
        return lead > 0;
    if (reply == nullptr && (flow_is_to_group(&key) || key.sport == key.dport))
        return true;
    if (key.sport != key.dport) // A service has the lower port.
        return key.sport > key.dport;
    return HostKey::source(flow) < HostKey::destination(flow);
}

void offer_pair(TopN<Conversation>& top, const Flow& flow, const FlowTable& table) {
    const flow_key back = reversed(flow.key);
    const Flow* reply = back == flow.key ? nullptr : table.find(back);
    if (is_from_client(flow, reply))
        top.offer({flow.key, flow.traffic(), reply != nullptr ? reply->traffic() : Counter{}});
    else if (reply == nullptr)
        top.offer({back, {}, flow.traffic()});
}

/// ICMP has a flow for each type and code, yet two hosts have one conversation in it. A ping opens
/// that as a SYN would.
void add_without_ports(FlowTable& table, const Flow& flow) {
    flow_key key = flow.key;
    key.sport = key.dport = 0;
    const icmp_message message = flow_message(&flow.key);
    table.entry(key).tally += {.packets = flow.tally.packets,
                               .bytes = flow.tally.bytes,
                               .syn = message == MESSAGE_PING || message == MESSAGE_PONG,
                               .synack = message == MESSAGE_PONG};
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
        if (const flow_key& key = table[i].key;
            protocol_has_ports(key.proto) && (key.sport | key.dport) != 0)
            offer_pair(top, table[i], table);
        else
            add_without_ports(portless, table[i]);
    }
    for (const Flow& flow : portless.entries())
        offer_pair(top, flow, portless);
    return top.finish();
}

} // namespace

void add_conversations(Definitions& definitions) {
    const List list{.path = "conversations",
                    .title = "Conversations",
                    .directive = "topn_conversations",
                    .id = 13,
                    .first_columns = 5,
                    .sums = SumTopic{7, "Conversations"},
                    .digest_rows = 200,
                    .brief_rows = 5};
    const Fields<Conversation> fields{
        {1, "proto", "Protocol", kind::protocol, [](auto& c) { return c.key.proto; }},
        {2, "client cport", "Client", kind::endpoint, &Conversation::client},
        {3, "server sport", "Server", kind::endpoint, &Conversation::server},
        {4, "up", "Up", kind::traffic, &Conversation::up},
        {5, "down", "Down", kind::traffic, &Conversation::down},
    };
    definitions.emplace_back(list, fields, top_conversations);
}

} // namespace weir::lists
