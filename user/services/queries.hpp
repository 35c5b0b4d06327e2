#pragma once

#include "user/analysis/keys.hpp"
#include "user/model/trace.hpp"
#include "user/services/observation.hpp"

namespace weir::services {

/// Pairs the traced DNS queries over UDP with their answers.
class Queries {
public:
    void add(const TracedPacket& packet, const Trace& trace,
             std::vector<Observation>& observations);
    /// An ICMP error has quoted a datagram of `key`.
    void add_error(const flow_key& key, Outcome outcome) { errors_.entry(key).second = outcome; }
    void end_sample(const Trace& trace, const Deadline& deadline,
                    std::vector<Observation>& observations);

private:
    struct Query {
        enum class State : std::uint8_t { answered, waiting, given_up };

        flow_key key; ///< It has the query's id in `zero`.
        State state = State::answered;
        bool was_retried = false;
        trace_id id{};
        std::uint32_t weight = 0;
        Time start;
        std::vector<std::uint8_t> message; ///< Its start, if names are on.

        [[nodiscard]] Observation outcome(Outcome outcome, std::string_view failure) const;
    };

    void add_query(const TracedPacket& packet, flow_key key, const Trace& trace);

    analysis::TableOf<flow_key, Query, &Query::key> table_;
    /// An error need not quote the id, so it stands for all queries that wait on its socket.
    analysis::Map<flow_key, Outcome> errors_;
};

} // namespace weir::services
