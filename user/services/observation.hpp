#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "user/common/counter.hpp"
#include "user/model/service.hpp"

namespace weir::services {

/// How an attempt to connect, or a DNS query, turned out. Retries belong to the same attempt.
enum class Outcome : std::uint8_t {
    none,        ///< The observation is not about an attempt, or the feed does not show its end.
    completed,   ///< The handshake was completed, or the query was answered.
    accepted,    ///< The server answered the SYN, and the rest of the connection is not traced.
    half_open,   ///< The server answered the SYN, and the client did not go on. It may be forged.
    refused,     ///< By a reset or an ICMP error. For DNS also by SERVFAIL or REFUSED.
    unreachable, ///< A router said that it cannot reach the server. Reports call this unanswered.
    unanswered,  ///< Nothing came within `answer_timeout`.
};

/// Linux sends a SYN for the third time after 3 s, and a person has noticed the wait long before.
inline constexpr Duration answer_timeout = std::chrono::seconds(3);

/// The time-out for an attempt that cannot wait so long, because the last sample has come or its
/// ports are used again. Few answers take longer.
inline constexpr Duration least_timeout = std::chrono::milliseconds(900);

/// A SYN or a query that comes again sooner than this was doubled by the feed.
inline constexpr Duration least_retry = std::chrono::milliseconds(150);

/// What a connection has shown of a login, by the time that it closed.
struct Login {
    enum class Result : std::uint8_t {
        none,
        accepted,
        refused,
        brief, ///< weir cannot read the protocol, but the client sent data and the connection soon
               ///< closed.
    };

    Result result = Result::none;
    /// How many passwords the server refused. With SSH this can be 0, since it counts only the
    /// refusals that came after a delay, and a server refuses a key at once.
    std::uint8_t passwords = 0;
    bool has_tried_rdp =
        false;         ///< The connection was brief, but went as far as a login to RDP does.
    Counter traffic{}; ///< What the client sent, with typical sizes for the headers.
};

/// What one traced conversation has shown since its last observation. Each attempt is in one
/// observation only, and so is each measurement.
struct Observation {
    flow_key key{};   ///< From the client to the server.
    Time start;       ///< When the conversation was first seen, by the steady clock.
    std::string site; ///< The server's name, if names are on and it has one.

    /// False for an answer that comes after its attempt has been counted as failed.
    bool is_attempt = false;
    Outcome outcome = Outcome::none;
    bool was_retried = false;  ///< The client repeated its SYN or query.
    bool server_spoke = false; ///< The feed has the server's side of a real conversation.
    /// The client has sent an ACK whose numbers are far from those of its handshake.
    bool is_forged = false;
    Login login;

    /// How many conversations the attempt and `server_rtt` stand for.
    std::uint32_t weight = 1;
    /// The same for all other figures. It can differ, since streams and handshakes have masks of
    /// their own.
    std::uint32_t stream_weight = 1;

    std::optional<Duration> server_rtt, client_rtt, response; ///< As in Quality.
    std::uint64_t segments = 0, retransmitted = 0, spurious = 0, zero_windows = 0, stalls = 0;
    /// Fewer than `segments` if the trace has only the first part of a long transfer's second.
    std::uint64_t traced_segments = 0;
    Duration rtt{}; ///< The handshake's whole round trip, however long ago that was measured.

    // These are for DNS.
    std::string_view failure; ///< As in FailedName::cause; empty if the query succeeded.
    std::string question;     ///< Only for a failure, and only if names are on.

    [[nodiscard]] Service service() const { return Service::of(key); }
    [[nodiscard]] Address client() const { return Flow{key}.source(); }
    [[nodiscard]] bool has_failed() const { return outcome >= Outcome::refused; }
    [[nodiscard]] bool has_succeeded() const {
        return outcome == Outcome::completed || outcome == Outcome::accepted;
    }
};

/// The end of a sample, by the clock of its trace.
struct Deadline {
    Time now;
    Duration timeout = answer_timeout; ///< It is shorter at the last sample.
    bool may_wait_for_name = false;    ///< Names are on, and the next sample follows at once.
};

/// The masks may change while an attempt waits for its answer, and it keeps the largest weight that
/// it has had. If it was ever left out of the trace, its answer may have been missed, so its weight
/// stays 0.
inline std::uint32_t lasting_weight(std::uint32_t so_far, std::uint32_t now) {
    return so_far == 0 || now == 0 ? 0 : std::max(so_far, now);
}

} // namespace weir::services
