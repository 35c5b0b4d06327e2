#pragma once

#include <span>

#include "user/services/exchange.hpp"
#include "user/services/login.hpp"
#include "user/services/stream.hpp"

namespace weir::services {

/// One traced TCP connection: its handshake, its two streams and its first request.
class Connection {
public:
    Connection() = default;
    /// `key` goes from the client to the server, and `first` is about to be added.
    Connection(const flow_key& key, const Segment& first, const Trace& trace);

    /// Whether the segment opens another connection between the same ports.
    [[nodiscard]] bool is_replaced_by(const Segment& segment) const;
    /// Supplies a handshake that the trace left out. `first` is the client's acknowledgement.
    void add_stamps(const Segment& first, std::span<const Stamp> syns,
                    std::span<const Stamp> synacks);
    void add(const Segment& segment, Copies& copies);
    /// An ICMP error has quoted a segment with this sequence number.
    void add_error(std::uint32_t sequence, Outcome outcome);
    /// Gives a long transfer the count of one of its flows.
    void add_counted(const Flow& flow);

    /// Call it at the start of a sample whose masks have changed, or whose log was full.
    void follow_masks(const Trace& trace);
    /// Ends the sample, and adds an observation if there is news. Returns whether it is still
    /// active, which means that there may be news even if no more packets come.
    bool report(const Deadline& deadline, std::vector<Observation>& observations);

    [[nodiscard]] const flow_key& key() const { return key_; }
    [[nodiscard]] Time latest() const { return latest_; }
    [[nodiscard]] bool is_cut() const { return is_cut_; }
    /// Whether it has been shown to be real, and has not ended.
    [[nodiscard]] bool is_open() const { return state_ == State::established && !is_closed_; }

    std::string site;

private:
    enum class State : std::uint8_t {
        unproven, ///< The handshake was not seen, and the packets so far may be forged.
        syn_sent,
        syn_received,
        established,
    };

    /// A SYN or SYN+ACK, which may be sent several times.
    struct Opening {
        std::uint32_t sequence = 0, size = 0, count = 0;
        std::array<std::uint32_t, 2> timestamps{}; ///< Of the first and the latest.
        std::array<Time, 2> times;

        void add(Time time, std::uint32_t timestamp);
        [[nodiscard]] std::optional<Duration> delay_until(Time time, std::uint32_t echo) const;
    };

    void add_syn(const Segment& segment);
    void add_synack(const Segment& segment);
    void add_reset(const Segment& segment, bool from_client);
    void add_acknowledgement(const Segment& segment, bool from_client);
    void add_to_exchange(const Segment& segment, bool from_client, Stream::Place place);
    void decide(Outcome outcome);
    [[nodiscard]] Duration rtt() const;

    flow_key key_{};
    trace_id id_{};
    Time start_, latest_;
    std::uint32_t handshake_weight_ = 0, stream_weight_ = 0;
    State state_ = State::unproven;
    Outcome outcome_ = Outcome::none; ///< It is cleared once it has been reported.
    bool is_pending_ = false;         ///< Its attempt has no outcome yet.
    bool was_counted_ = false;        ///< Its attempt has been reported.
    bool is_forged_ = false; ///< As in Observation. It is cleared once it has been reported.
    bool client_spoke_ = false, is_closed_ = false, is_cut_ = false;
    Opening syn_, synack_;
    std::optional<Duration> server_rtt_, client_rtt_;
    Stream from_client_, from_server_;
    FirstExchange exchange_;
    LoginReader login_;
};

} // namespace weir::services
