#pragma once

#include "user/services/stream.hpp"

namespace weir::services {

/// Tells whether a connection's login succeeded. FTP and SMTP say so in the clear.
///
/// SSH encrypts its logins, but the sizes of the server's replies give them away. These are the
/// sizes with OpenSSH's default cipher:
///
///     40, 1080, 500   its version, its algorithms and its key
///     44              it agrees to hear a login; this is the first short reply
///     52              it refuses a key or a password, and lists what else may be tried
///     28              it accepts the login, with a message of a single byte
///
/// Other ciphers add other amounts, but the acceptance is always shorter than the first short
/// reply.
class LoginReader {
public:
    /// Takes each segment of an established connection whose handshake was seen.
    void add(const Segment& segment, bool from_client, Stream::Place place, Duration server_rtt);
    /// Call it when a segment is missing, since that may have been the acceptance.
    void give_up() { is_over_ = true; }

    /// Gives the result once, when the connection has closed. `port` is the server's.
    Login take(std::uint16_t port);

private:
    void add_ssh_reply(const Segment& segment, Duration wait);

    Login login_;
    bool is_ssh_ = false, is_clients_turn_ = false, is_closed_ = false, is_over_ = false;
    bool client_spoke_ = false;
    std::uint32_t packets_ = 0;
    std::uint32_t server_bytes_ = 0, client_bytes_ = 0; ///< Since the first short reply, if any.
    std::uint32_t first_short_reply_ = 0;               ///< Its size.
    Time last_request_;
};

} // namespace weir::services
