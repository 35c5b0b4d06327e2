#include "user/detect/failures.hpp"

namespace weir::detect {

namespace {

constexpr unsigned tcp_attempt = ROLE_SYN | ROLE_STEALTH;

unsigned roles_of(const Flow* flow) {
    return flow == nullptr ? 0 : flow_roles(&flow->key, &flow->tally);
}

/// All that a solicited-node group, ff02::1:ffXX:XXXX, tells of the address that is sought.
std::uint32_t low_24_bits(const __be32* address) {
    return be32toh(address[3]) & 0xffffff;
}

} // namespace

void add_example(std::vector<HostKey>& examples, const HostKey& peer) {
    constexpr std::size_t most = 3;
    const auto place = std::ranges::lower_bound(examples, peer);
    if (place != examples.end() && *place == peer)
        return;
    examples.insert(place, peer);
    if (examples.size() > most)
        examples.pop_back();
}

const Flow* ExactFailures::reply_to(const Flow& flow) const {
    flow_key key = flow.key;
    std::swap(key.src, key.dst);
    if (flow_message(&key) == MESSAGE_PING)
        key.sport = key.proto == PROTO_ICMP ? 0 : 129;
    else
        std::swap(key.sport, key.dport);
    return graph_.store().rows.find(key);
}

bool ExactFailures::was_answered(const Edge& edge, unsigned roles, const Flow* reply) const {
    const Flow& flow = graph_.flow(edge);
    // A switch shows everyone the ARP requests but not the replies, so any sign of life will do.
    if (!flow.is_ip())
        return !graph_.host(edge.peer).sent.empty();
    if ((roles & ROLE_LOOKUP) != 0)
        return std::ranges::binary_search(advertised_, low_24_bits(flow.key.dst));
    return (roles & ROLE_TALKS) != 0 ||
           (roles_of(reply) & (ROLE_ACCEPTS | ROLE_TALKS | ROLE_ANSWERS)) != 0;
}

void ExactFailures::note_advertisements(const HostFlows& host) {
    advertised_.clear();
    for (const Edge& edge : host.received)
        if (const Flow& flow = graph_.flow(edge); flow_message(&flow.key) == MESSAGE_ADVERTISEMENT)
            advertised_.push_back(low_24_bits(flow.key.src));
    std::ranges::sort(advertised_);
}

/// Any busy host has timeouts, and replies that fall into the next report.
void ExactFailures::excuse_rare_failures(unsigned roles) {
    constexpr std::uint64_t rare = 10;
    std::uint64_t all = 0;
    std::uint64_t failed = 0;
    for (const Attempt& attempt : attempts_) {
        if ((attempt.roles & roles) == 0)
            continue;
        ++all;
        failed += attempt.failed ? 1 : 0;
    }
    if (failed * rare < all)
        std::erase_if(attempts_, [&](const Attempt& each) { return (each.roles & roles) != 0; });
}

Failures ExactFailures::sum_up() {
    Failures failures;
    peers_.clear();
    ports_.clear();
    PortTable failed_ports;
    for (const Attempt& attempt : attempts_) {
        if (!attempt.failed)
            continue;
        ++failures.attempts;
        failures.refused += attempt.refused ? 1 : 0;
        failures.roles |= attempt.roles & ROLE_ATTEMPT;
        if (peers_.add(attempt.edge.peer) > 0) {
            ++failures.peers;
            add_example(failures.examples, graph_.host(attempt.edge.peer).key);
        }
        if (const flow_key& key = graph_.flow(attempt.edge).key; attempt.edge.port != no_port)
            ++failed_ports.entry(port_id(key.proto, key.dport)).as_destination;
    }
    failures.ports = failed_ports.size();
    failures.peers_tried = failures.peers;
    for (const PortTotals& port : failed_ports.entries())
        if (2 * port.as_destination > failures.attempts)
            failures.port = number_of(port.id);
    for (const Attempt& attempt : attempts_)
        if (peers_.contains(attempt.edge.peer))
            failures.ports_tried += ports_.add(attempt.edge.port);
    return failures;
}

Failures ExactFailures::made_by(const HostFlows& host) {
    note_advertisements(host);
    attempts_.clear();
    ports_.clear();
    std::uint64_t failed_tcp_ports = 0;
    for (const Edge& edge : host.sent) {
        const unsigned roles = roles_of(&graph_.flow(edge));
        if ((roles & ROLE_ATTEMPT) == 0)
            continue;
        const Flow* reply = reply_to(graph_.flow(edge));
        const bool failed = !was_answered(edge, roles, reply);
        if (failed && graph_.store().may_lack_answer_to(graph_.flow(edge).key))
            continue;
        attempts_.push_back({edge, roles, failed, reply != nullptr && reply->tally.rst > 0});
        if (failed && (roles & tcp_attempt) != 0)
            failed_tcp_ports += ports_.add(edge.port);
    }
    // However busy a client is, its failed connections are to a few well-known ports.
    if (failed_tcp_ports < limits_.ports)
        excuse_rare_failures(tcp_attempt);
    excuse_rare_failures(ROLE_DATAGRAM);
    excuse_rare_failures(ROLE_PING | ROLE_LOOKUP);

    Failures failures = sum_up();
    for (const Edge& edge : host.received)
        if (const Flow& flow = graph_.flow(edge); flow_message(&flow.key) == MESSAGE_UNREACHABLE)
            failures.refused += flow.tally.packets;
    failures.refused = std::min(failures.refused, failures.attempts);
    return failures;
}

Failures ExactFailures::made_on(const HostFlows& host) {
    attempts_.clear();
    for (const Edge& edge : host.received) {
        const unsigned roles = roles_of(&graph_.flow(edge));
        if ((roles & ROLE_ATTEMPT & ~ROLE_LOOKUP) == 0)
            continue;
        const bool served = (roles & ROLE_TALKS) != 0 || (roles_of(reply_to(graph_.flow(edge))) &
                                                          (ROLE_TALKS | ROLE_ANSWERS)) != 0;
        if (served || !graph_.store().may_lack_answer_to(graph_.flow(edge).key))
            attempts_.push_back({edge, roles, !served, false});
    }
    for (const unsigned roles : {tcp_attempt, unsigned{ROLE_DATAGRAM}, unsigned{ROLE_PING}})
        excuse_rare_failures(roles);
    return sum_up();
}

} // namespace weir::detect
