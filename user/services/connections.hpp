#pragma once

#include <functional>

#include "user/analysis/keys.hpp"
#include "user/model/sample.hpp"
#include "user/services/connection.hpp"

namespace weir::services {

/// Says whether a flow is its client's, for a connection whose handshake was not seen.
using RoleJudge = std::function<bool(const flow_key&)>;

/// The traced TCP connections, in bounded memory.
class Connections {
public:
    void begin_sample(const Trace& trace);
    void add(const TracedPacket& packet, const Trace& trace, const RoleJudge& is_from_client);
    /// An ICMP error has quoted a segment of `key` with this sequence number.
    void add_error(const flow_key& key, std::uint32_t sequence, Outcome outcome);
    void end_sample(const Sample& sample, const Deadline& deadline,
                    std::vector<Observation>& observations);

private:
    struct Entry {
        flow_key either; ///< The same for both directions.
        bool is_active = false;
        Connection connection;
    };

    Connection* find(const flow_key& key);
    static Connection open(const Segment& segment, const Trace& trace,
                           const RoleJudge& is_from_client);
    void add_flows_and_names(const Sample& sample);
    void forget_idle(Time now);

    analysis::TableOf<flow_key, Entry, &Entry::either> table_;
    /// The positions of those that had packets in this sample, or that wait for something.
    std::vector<std::uint32_t> active_;
    std::vector<Observation> replaced_; ///< The last news of those whose ports were used again.
    Copies copies_;
    decltype(Trace::masks) masks_{};
    Time next_forgetting_;
};

} // namespace weir::services
