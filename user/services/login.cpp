#include "user/services/login.hpp"

namespace weir::services {
namespace {

using namespace std::chrono_literals;
using Result = Login::Result;

/// Bytes. SSH's key exchange has a message of 16, and no other of less than 150. An encrypted
/// message has at least 20, and the one that agrees to hear a login has at most 100.
constexpr std::uint32_t least_encrypted = 20, longest_short_reply = 128;
/// Bytes. The server's version line can be as long as a short reply. So weir looks for that reply
/// only after this much, by when the server has also sent its algorithms.
constexpr std::uint32_t least_key_exchange = 256;
/// Bytes. Before a login succeeds, a server sends no more than a banner and its refusals, and a
/// client no more than a few keys. So this much is a session, even if the acceptance went
/// unnoticed.
constexpr std::uint32_t session_from_server = 4096, session_from_client = 16384;
/// Servers wait before they refuse a password, in order to slow guessers down. Linux waits 2 s.
constexpr Duration password_delay = 500ms;

/// FTP, SSH, Telnet, RDP and VNC. If weir cannot read a connection, only its port says that it is a
/// login. Mail and databases are left out, since they get brief connections all day.
constexpr std::array<std::uint16_t, 5> login_ports{21, 22, 23, 3389, 5900};
constexpr std::uint16_t ftp_port = 21, rdp_port = 3389;
/// Bytes. An RDP server sends its certificate before it takes a password. A health check gets less.
constexpr std::uint32_t least_certificate = 500;
/// A session has more packets than this, and a failed login has fewer.
constexpr std::uint32_t session_packets = 100;

/// In SMTP the code 530 only says that the client has not logged in.
bool is_refusal(const TracedPacket& reply) {
    return reply.content == (reply.key.sport == ftp_port ? CONTENT_REPLY_530 : CONTENT_REPLY_535);
}

} // namespace

void LoginReader::add(const Segment& segment, bool from_client, Stream::Place place,
                      Duration server_rtt) {
    const std::uint32_t headers = segment.packet.key.family == FLOW_IPV6 ? 74 : 54;
    packets_ += segment.packet.packets;
    if (from_client)
        login_.traffic += Counter{1, headers + segment.options + segment.size};
    is_closed_ |= segment.has(FLAG_FIN | FLAG_RST);
    if (segment.size == 0 || (place != Stream::Place::next && place != Stream::Place::elsewhere) ||
        is_over_ || login_.result == Result::accepted)
        return;

    const std::uint8_t content = segment.packet.content;
    is_ssh_ |= content == CONTENT_SSH;
    (from_client ? client_bytes_ : server_bytes_) += segment.size;
    if (from_client) {
        client_spoke_ = true;
        last_request_ = segment.time;
    } else if (is_ssh_) {
        add_ssh_reply(segment, segment.time - last_request_ - server_rtt);
    } else if (content == CONTENT_LOGIN_ACCEPTED) {
        login_.result = Result::accepted;
    } else if (is_refusal(segment.packet) && !is_clients_turn_) {
        login_.result = Result::refused;
        login_.passwords = 1;
    }
    is_clients_turn_ = !from_client;
    if (first_short_reply_ != 0 &&
        (server_bytes_ >= session_from_server || client_bytes_ >= session_from_client))
        login_.result = Result::accepted;
}

void LoginReader::add_ssh_reply(const Segment& segment, Duration wait) {
    // A segment that follows another of the server's may be the tail of a longer message.
    const bool begins_reply = !is_clients_turn_;
    if (segment.size < least_encrypted)
        return;
    if (first_short_reply_ == 0) {
        if (begins_reply && segment.size <= longest_short_reply &&
            server_bytes_ >= least_key_exchange) {
            first_short_reply_ = segment.size;
            server_bytes_ = client_bytes_ = 0;
        }
    } else if (segment.size < first_short_reply_) {
        login_.result = Result::accepted;
    } else if (begins_reply) {
        login_.result = Result::refused;
        login_.passwords += wait >= password_delay && login_.passwords < UINT8_MAX ? 1 : 0;
    }
}

Login LoginReader::take(std::uint16_t port) {
    if (!is_closed_ || std::exchange(is_over_, true))
        return {};
    const bool is_readable = is_ssh_ && (server_bytes_ > 0 || first_short_reply_ != 0);
    if (login_.result == Result::none && !is_readable && client_spoke_ &&
        packets_ < session_packets && std::ranges::count(login_ports, port) > 0)
        login_.result = Result::brief;
    login_.has_tried_rdp = port == rdp_port && server_bytes_ >= least_certificate;
    return login_;
}

} // namespace weir::services
