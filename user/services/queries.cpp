#include "user/services/queries.hpp"

#include <arpa/nameser.h>

#include "user/attribution/names/dns.hpp"

namespace weir::services {
namespace {

using namespace std::chrono_literals;

/// A query is remembered for this long, so that its retries are not counted as new ones.
constexpr Duration query_lifetime = 15s;
/// Beyond this many, the queries that have been given up are forgotten at once.
constexpr std::size_t most_queries = 8192;

constexpr std::uint16_t answer_flag = 0x8000, opcode_bits = 0x7800, rcode_bits = 0xf;

std::string_view failure_of(unsigned rcode) {
    if (rcode == ns_r_nxdomain)
        return "nxdomain";
    if (rcode == ns_r_servfail)
        return "servfail";
    return rcode == ns_r_refused ? "refused" : "";
}

} // namespace

Observation Queries::Query::outcome(Outcome outcome, std::string_view failure) const {
    Observation seen{.key = key,
                     .start = start,
                     .is_attempt = state == State::waiting,
                     .outcome = outcome,
                     .was_retried = was_retried,
                     .weight = weight,
                     .stream_weight = weight,
                     .failure = failure,
                     .question = failure.empty() ? "" : attribution::read_question(message)};
    seen.key.zero = 0;
    return seen;
}

void Queries::add(const TracedPacket& packet, const Trace& trace,
                  std::vector<Observation>& observations) {
    if (packet.size < UDP_HEADER + DNS_HEADER)
        return;
    const std::uint8_t* message = packet.transport + UDP_HEADER;
    const std::uint16_t flags = load_be16(message + 2);
    const bool is_answer = (flags & answer_flag) != 0;
    flow_key key = is_answer ? reversed(packet.key) : packet.key;
    if (key.dport != DNS_PORT || (flags & opcode_bits) != 0 || flow_is_to_group(&key))
        return;
    key.zero = load_be16(message);
    if (!is_answer)
        return load_be16(message + 4) == 1 ? add_query(packet, key, trace) : void();

    Query* query = table_.find(key);
    if (query == nullptr || query->state == Query::State::answered)
        return;
    query->weight = lasting_weight(query->weight, trace.weight_of(query->id, TRACE_DNS));
    const std::string_view failure = failure_of(flags & rcode_bits);
    const bool has_failed = !failure.empty() && failure != "nxdomain";
    Observation seen = query->outcome(has_failed ? Outcome::refused : Outcome::completed, failure);
    seen.server_spoke = true;
    if (!has_failed)
        seen.response = packet.at() - query->start;
    observations.push_back(std::move(seen));
    query->state = Query::State::answered;
}

void Queries::add_query(const TracedPacket& packet, flow_key key, const Trace& trace) {
    Query& query = table_.entry(key);
    if (query.state != Query::State::answered) {
        query.was_retried |= packet.at() - query.start >= least_retry;
        return;
    }
    query = {
        key,        Query::State::waiting, false, packet.id, trace.weight_of(packet.id, TRACE_DNS),
        packet.at()};
    if (packet.size > UDP_HEADER + DNS_HEADER)
        query.message.assign(packet.transport + UDP_HEADER, packet.transport + packet.size);
}

void Queries::end_sample(const Trace& trace, const Deadline& deadline,
                         std::vector<Observation>& observations) {
    if (table_.size() + errors_.size() == 0)
        return;
    const bool is_crowded = table_.size() > most_queries;
    const auto errors = std::exchange(errors_, {});
    for (Query& query : table_.release()) {
        query.weight = lasting_weight(query.weight, trace.weight_of(query.id, TRACE_DNS));
        const Duration age = deadline.now - query.start;
        if (query.state == Query::State::answered || query.weight == 0 || trace.is_full)
            continue;
        flow_key socket = query.key;
        socket.zero = 0;
        const auto* error = errors.find(socket);
        if (query.state == Query::State::waiting && (error != nullptr || age >= deadline.timeout)) {
            const Outcome outcome = error != nullptr ? error->second : Outcome::unanswered;
            observations.push_back(
                query.outcome(outcome, outcome == Outcome::refused ? "refused" : "unanswered"));
            query.state = Query::State::given_up;
        }
        if (query.state == Query::State::waiting || (!is_crowded && age < query_lifetime))
            table_[table_.place(query.key)] = std::move(query);
    }
}

} // namespace weir::services
