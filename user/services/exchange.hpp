#pragma once

#include <optional>
#include <utility>

#include "user/services/segment.hpp"

namespace weir::services {

/// Times a connection's first request, from its last segment to the first one of the answer. Later
/// requests are left alone, since a long poll among them cannot be told from a slow server.
///
/// TLS hides which records are the answer. After its handshake a server sends session tickets and
/// HTTP/2's settings at once, however slow the application is. Their sizes and times give them
/// away.
class FirstExchange {
public:
    /// Nothing is timed before this. `server_rtt` is the network's share of every wait.
    void begin(Duration server_rtt, bool is_https);
    /// Call it when a segment is missing, since a wait would then include the repair.
    void give_up() { phase_ = Phase::over; }
    /// While this is set, no answer is timed, since the wait may include a repair. It is set from a
    /// retransmission until that proves spurious. Spurious ones are common at a busy server, which
    /// acknowledges late.
    void set_may_have_lost(bool may_have_lost) { may_have_lost_ = may_have_lost; }

    /// These take each segment that has new data.
    void add_from_client(const Segment& segment);
    void add_from_server(const Segment& segment);
    /// Call it at a FIN or a reset.
    void close(Time time, bool by_client);

    /// Gives the server's time once, when it is known.
    std::optional<Duration> take_response() { return std::exchange(response_, std::nullopt); }

private:
    enum class Phase : std::uint8_t {
        over,
        opening,     ///< The client has sent nothing yet.
        plain,       ///< It has sent a request that is not TLS.
        unreadable,  ///< It may have sent a ClientHello, but the capture has only headers.
        hello,       ///< It has sent a ClientHello.
        negotiating, ///< The server has answered that.
        encrypted,   ///< The client has finished its part of the handshake.
    };

    void finish_handshake(const Segment& segment);
    void add_request(Time time, std::uint32_t size);
    void add_encrypted_answer(const Segment& segment);
    std::uint32_t take_tickets(const Segment& segment);
    [[nodiscard]] bool is_prompt(Time time, Time cause) const;
    void conclude(Time answer);

    Phase phase_ = Phase::over;
    bool expects_answer_ = false; ///< The protocol is known to answer every request.
    bool awaits_tickets_ = false, is_multiplexed_ = false, may_have_lost_ = false;
    std::uint16_t tickets_ = 0, ticket_size_ = 0;
    std::uint32_t request_size_ = 0;
    Duration server_rtt_{}, hello_wait_{};
    Time handshake_end_;
    std::optional<Time> request_end_;
    /// When the server sent what looked like a ticket or settings, but may have been a short
    /// answer.
    std::optional<Time> doubtful_answer_;
    std::optional<Duration> response_;
};

} // namespace weir::services
