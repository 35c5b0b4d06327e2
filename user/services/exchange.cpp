#include "user/services/exchange.hpp"

#include <algorithm>

namespace weir::services {
namespace {

using namespace std::chrono_literals;

// These are the sizes of records of TLS 1.3, which adds 22 bytes to what they carry.
/// The client's ChangeCipherSpec and Finished, with the longest hash.
constexpr std::uint32_t longest_finished = 6 + 74;
/// An alert, or one of HTTP/2's acknowledgements, window updates and pings. None is a request.
constexpr std::uint32_t longest_signal = 22 + 17;
/// The settings and window update with which each side opens HTTP/2, and the client's preface.
constexpr std::uint32_t longest_settings = 110, longest_preface = 150;
/// OpenSSL's tickets have about 250 bytes. Few others come near this.
constexpr std::uint32_t longest_ticket = 1024;
/// OpenSSL pads a ticket to whole blocks of its cipher, so two of them can differ by this much.
constexpr std::uint32_t ticket_padding = 16;

/// What a TLS library sends of its own accord leaves even a busy server within this time.
constexpr Duration library_time = 100ms;
/// A client that leaves sooner has changed its mind, and has not tired of waiting.
constexpr Duration least_patience = 1s;

bool is_handshake(const Segment& segment) {
    const std::uint8_t content = segment.packet.content;
    return content == CONTENT_TLS_HELLO || content == CONTENT_TLS_HANDSHAKE ||
           content == CONTENT_TLS_CIPHER_CHANGE;
}

} // namespace

void FirstExchange::begin(Duration server_rtt, bool is_https) {
    phase_ = Phase::opening;
    server_rtt_ = server_rtt;
    expects_answer_ = is_https;
}

void FirstExchange::add_from_client(const Segment& segment) {
    switch (phase_) {
    case Phase::opening:
        if (expects_answer_ && segment.packet.content == CONTENT_UNKNOWN) {
            phase_ = Phase::unreadable;
            expects_answer_ = false;
            request_end_ = segment.time;
            return;
        }
        phase_ = segment.packet.content == CONTENT_TLS_HELLO ? Phase::hello : Phase::plain;
        expects_answer_ =
            segment.packet.content == CONTENT_HTTP || (expects_answer_ && phase_ == Phase::hello);
        [[fallthrough]];
    case Phase::plain:
    case Phase::hello:
        request_end_ = segment.time;
        return;
    case Phase::unreadable:
        // A client of TLS always speaks again after the server's hello, which was then no answer.
        if (doubtful_answer_)
            return give_up();
        request_end_ = segment.time;
        return;
    case Phase::negotiating:
        return finish_handshake(segment);
    case Phase::encrypted:
        if (!is_handshake(segment) && segment.size > longest_signal)
            add_request(segment.time, segment.size);
        return;
    case Phase::over:
        return;
    }
}

void FirstExchange::add_from_server(const Segment& segment) {
    if (phase_ == Phase::plain) {
        conclude(segment.time);
    } else if (phase_ == Phase::unreadable) {
        doubtful_answer_ = doubtful_answer_.value_or(segment.time);
    } else if (phase_ == Phase::hello ||
               (phase_ == Phase::encrypted && segment.packet.content == CONTENT_TLS_HELLO)) {
        // A second ServerHello shows that the client did not finish, but sent a second ClientHello.
        if (request_end_)
            hello_wait_ = std::max(hello_wait_, segment.time - *request_end_ - server_rtt_);
        phase_ = Phase::negotiating;
        request_end_.reset();
        request_size_ = 0;
    } else if (phase_ == Phase::encrypted && !is_handshake(segment) &&
               segment.packet.content != CONTENT_TLS_ALERT && segment.size > longest_signal) {
        add_encrypted_answer(segment);
    }
}

// If the connection closes soon after a record that looked like a ticket, that record was the
// answer. If the client leaves after a long silence, the server has taken at least that long.
void FirstExchange::close(Time time, bool by_client) {
    if (phase_ != Phase::over && request_end_) {
        if (doubtful_answer_ &&
            (phase_ == Phase::unreadable || time - *doubtful_answer_ < least_patience))
            conclude(*doubtful_answer_);
        else if (!doubtful_answer_ && by_client &&
                 time - *request_end_ >= least_patience + server_rtt_ &&
                 (phase_ == Phase::hello || (expects_answer_ && !is_multiplexed_)))
            conclude(time);
    }
    give_up();
}

/// In TLS 1.2 the client goes on with a handshake record, and tickets are such records too.
void FirstExchange::finish_handshake(const Segment& segment) {
    const std::uint8_t content = segment.packet.content;
    phase_ = Phase::encrypted;
    handshake_end_ = segment.time;
    awaits_tickets_ = content == CONTENT_TLS_CIPHER_CHANGE || content == CONTENT_TLS_DATA;
    if (content == CONTENT_TLS_CIPHER_CHANGE && segment.size == segment.packet.tls_size)
        phase_ = Phase::negotiating; // Finished is yet to come.
    else if (awaits_tickets_ && segment.size > longest_finished)
        add_request(segment.time, segment.size - longest_finished);
}

// A client of HTTP/1 sends its second request only when the first is answered. One of HTTP/2 does
// not wait, and its first words may have been only its preface.
void FirstExchange::add_request(Time time, std::uint32_t size) {
    if (doubtful_answer_ && !is_multiplexed_)
        return conclude(*doubtful_answer_);
    if (doubtful_answer_ && request_size_ > longest_preface)
        return give_up();
    doubtful_answer_.reset();
    request_end_ = time;
    request_size_ += size;
}

void FirstExchange::add_encrypted_answer(const Segment& segment) {
    const std::uint32_t rest = segment.size - take_tickets(segment);
    // What left the server before the request could arrive is not its answer.
    if (!request_end_ || segment.time - *request_end_ < server_rtt_ / 2)
        return;
    if (rest == 0) {
        // Two records that are alike are surely tickets. One alone may be a short answer.
        if (!is_multiplexed_)
            doubtful_answer_ = tickets_ > 1 ? std::nullopt : std::optional(segment.time);
    } else if (rest <= longest_settings &&
               is_prompt(segment.time, std::max(handshake_end_, *request_end_))) {
        is_multiplexed_ = true;
        doubtful_answer_ = segment.time;
    } else {
        conclude(segment.time);
    }
}

/// Counts the tickets at the segment's start, and returns their size. The first ticket is a short
/// record right after the handshake, and the others have about its size.
std::uint32_t FirstExchange::take_tickets(const Segment& segment) {
    const std::uint32_t record = segment.packet.tls_size;
    if (awaits_tickets_ && record > longest_settings) {
        awaits_tickets_ = false;
        if (record <= longest_ticket && is_prompt(segment.time, handshake_end_))
            ticket_size_ = record;
    }
    // Few servers send more than two, so a third record that is only alike is rather the answer.
    const std::uint32_t slack = tickets_ < 2 ? ticket_padding : 0;
    if (ticket_size_ == 0 || record + slack < ticket_size_ || record > ticket_size_ + slack ||
        segment.size < record)
        return 0;
    const bool has_second = segment.size + ticket_padding >= 2 * record;
    tickets_ += has_second ? 2 : 1;
    return has_second ? std::min(segment.size, 2 * record + ticket_padding) : record;
}

bool FirstExchange::is_prompt(Time time, Time cause) const {
    return time - cause <= server_rtt_ * 3 / 2 + library_time;
}

/// A server that is slow to accept connections makes the client wait for its ServerHello instead.
void FirstExchange::conclude(Time answer) {
    if (!may_have_lost_)
        response_ = std::max(
            {answer - request_end_.value_or(answer) - server_rtt_, hello_wait_, Duration::zero()});
    give_up();
}

} // namespace weir::services
