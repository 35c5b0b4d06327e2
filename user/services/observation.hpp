#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "user/model/service.hpp"

namespace weir::services {

/// How an attempt to connect, or a DNS query, turned out. Retries belong to the same attempt.
enum class Outcome : std::uint8_t {
    none,       ///< The observation is not about an attempt, or the feed does not show its end.
    completed,  ///< The handshake was completed, or the query was answered.
    half_open,  ///< The server answered the SYN, and the client did not go on. It may be forged.
    refused,    ///< By a reset or an ICMP error. For DNS: SERVFAIL or REFUSED.
    unanswered, ///< Nothing came within tuning::answer_timeout.
};

/// What one traced conversation has shown since its last observation. Each attempt is in one
/// observation only, and so is each measurement.
struct Observation {
    flow_key key{};           ///< From the client to the server.
    Time start;               ///< When the conversation was first seen, by the steady clock.
    std::uint32_t weight = 1; ///< How many conversations it stands for.
    std::string site;         ///< The server's name, if names are on and it has one.

    bool is_attempt = false;
    Outcome outcome = Outcome::none;
    bool was_retried = false; ///< The client repeated its SYN or query, as only a real one does.
    /// Since the last observation, the feed had an answer, data or an acknowledgement from the
    /// server. A reset does not count.
    bool server_spoke = false;
    std::optional<Duration> server_rtt, client_rtt, response; ///< As in Quality.

    /// These have their weights already, since the share that is traced can change midway.
    std::uint64_t segments = 0, retransmitted = 0, zero_windows = 0, stalls = 0;
    std::uint64_t traced_segments = 0;
    Duration rtt{}; ///< The handshake's whole round trip, however long ago that was measured.

    // These are for DNS.
    std::string_view failure; ///< As in FailedName::cause; empty if the query succeeded.
    std::string question;     ///< Only for a failure, and only if names are on.

    [[nodiscard]] Service service() const { return Service::of(key); }
    [[nodiscard]] Address client() const { return Flow{key}.source(); }
    [[nodiscard]] bool has_failed() const { return outcome >= Outcome::refused; }
};

} // namespace weir::services
