#include "user/services/connection.hpp"

#include "user/model/ports.hpp"

namespace weir::services {
namespace {

using namespace std::chrono_literals;

/// A client sends its ClientHello, which has the site's name, right after the handshake.
constexpr Duration longest_wait_for_name = 1s;
/// Queues and Wi-Fi lengthen a round trip by up to this, which is little beside a slow server.
constexpr Duration usual_jitter = 50ms;

bool is_syn(const Segment& segment) {
    return (segment.packet.tcp_flags() & (FLAG_SYN | FLAG_ACK | FLAG_RST)) == FLAG_SYN;
}

/// A real end's numbers can be ahead of its handshake's, if the feed has lost some segments. But
/// they are not ahead by a megabyte, as nearly every guess is.
bool is_far(std::uint32_t number, std::uint32_t initial) {
    return number - initial > 1 << 20;
}

} // namespace

void Connection::Opening::add(Time time, std::uint32_t timestamp) {
    const std::size_t from = count++ == 0 ? 0 : 1;
    std::fill(times.begin() + from, times.end(), time);
    std::fill(timestamps.begin() + from, timestamps.end(), timestamp);
}

/// If it was repeated, only the timestamp that the answer echoes can tell which one is answered.
std::optional<Duration> Connection::Opening::delay_until(Time time, std::uint32_t echo) const {
    if (count == 1)
        return time - times[0];
    for (std::size_t which = 0; which < times.size(); ++which)
        if (echo == timestamps[which] && timestamps[0] != timestamps[1])
            return time - times[which];
    return std::nullopt;
}

Connection::Connection(const flow_key& key, const Segment& first, const Trace& trace)
    : key_(key), id_(first.packet.id), start_(first.time),
      handshake_weight_(trace.weight_of(id_, TRACE_HANDSHAKE)),
      stream_weight_(trace.weight_of(id_, TRACE_STREAM)) {}

bool Connection::is_replaced_by(const Segment& segment) const {
    // On a feed from two interfaces, a SYN may come just after its own answer.
    const bool is_own = segment.packet.key == key_ && (syn_.count > 0 || synack_.count > 0) &&
                        segment.packet.sequence() == syn_.sequence;
    return is_syn(segment) && !is_own;
}

void Connection::add_stamps(const Segment& first, std::span<const Stamp> syns,
                            std::span<const Stamp> synacks) {
    for (const auto& [opening, stamps] : {std::pair{&syn_, syns}, {&synack_, synacks}})
        for (const Stamp& stamp : stamps)
            if (opening->count == 0 || stamp.time - opening->times[1] >= least_retry)
                opening->add(stamp.time, 0);
    syn_.sequence = first.packet.sequence() - 1;
    synack_.sequence = first.packet.acknowledged() - 1;
    start_ = syn_.times[0];
    is_pending_ = true;
    state_ = synacks.empty() ? State::syn_sent : State::syn_received;
    if (!synacks.empty())
        server_rtt_ = syn_.delay_until(synack_.times[0], 0);
    if (server_rtt_)
        exchange_.begin(*server_rtt_, key_.dport == https_port);
}

void Connection::add(const Segment& segment, Copies& copies) {
    const bool from_client = segment.packet.key == key_;
    Stream& stream = from_client ? from_client_ : from_server_;
    Stream& opposite = from_client ? from_server_ : from_client_;
    latest_ = segment.time;
    is_cut_ |= segment.packet.is_cut;
    if (stream.is_copy(segment, rtt(), copies))
        return;

    if (segment.has(FLAG_RST))
        add_reset(segment, from_client);
    else if (is_syn(segment))
        add_syn(segment);
    else if (segment.has(FLAG_SYN) && !from_client)
        add_synack(segment);
    else if (segment.has(FLAG_ACK))
        add_acknowledgement(segment, from_client);

    // If the handshake came from stamps, the Stream has not seen its SYN, and would report a gap
    // before its first data.
    const bool follows_stamp = !stream.was_seen() && state_ == State::established;
    const Stream::Place place = stream.add(segment, rtt(), opposite);
    // A kernel sends its D-SACK at once, however busy the application is. A late one shows that the
    // network held the packets up, and the server must not be blamed for that wait.
    if (segment.duplicate.size() > 0 && opposite.add_duplicate(segment) > 2 * rtt() + usual_jitter)
        exchange_.give_up();
    if (state_ == State::unproven &&
        (place == Stream::Place::next || (stream.was_seen() && opposite.was_seen())))
        state_ = State::established;
    client_spoke_ |= from_client && place != Stream::Place::no_data;
    add_to_exchange(segment, from_client,
                    follows_stamp && place != Stream::Place::no_data ? Stream::Place::next : place);
}

void Connection::add_error(std::uint32_t sequence, Outcome outcome) {
    if (state_ == State::syn_sent && is_pending_ && sequence == syn_.sequence)
        decide(outcome);
}

void Connection::add_counted(const Flow& flow) {
    (flow.key == key_ ? from_client_ : from_server_).add_counted(flow.tally.packets);
}

void Connection::add_syn(const Segment& segment) {
    if (state_ == State::unproven) {
        state_ = State::syn_sent;
        is_pending_ = true;
        syn_.sequence = segment.packet.sequence();
        syn_.size = segment.size;
    }
    if (state_ == State::syn_sent)
        syn_.add(segment.time, segment.timestamp);
}

void Connection::add_synack(const Segment& segment) {
    const std::uint32_t answered = segment.packet.acknowledged() - 1;
    if (state_ == State::unproven) {
        syn_.sequence = answered;
        is_pending_ = true;
    } else if (state_ == State::established || answered - syn_.sequence > syn_.size) {
        return;
    } else if (state_ == State::syn_sent) {
        server_rtt_ = syn_.delay_until(segment.time, segment.echo);
    }
    if (server_rtt_ && state_ == State::syn_sent && !client_spoke_)
        exchange_.begin(*server_rtt_, key_.dport == https_port);
    state_ = State::syn_received;
    synack_.sequence = segment.packet.sequence();
    synack_.add(segment.time, segment.timestamp);
    if (stream_weight_ == 0 && syn_.count > 0) {
        state_ = State::established;
        decide(Outcome::accepted);
    }
}

void Connection::add_reset(const Segment& segment, bool from_client) {
    const bool answers_syn =
        !segment.has(FLAG_ACK) || segment.packet.acknowledged() - 1 - syn_.sequence <= syn_.size;
    if (is_pending_ && state_ == State::syn_sent && !from_client && answers_syn)
        decide(Outcome::refused);
    else if (is_pending_ && state_ == State::syn_received)
        decide(Outcome::half_open);
}

// A forger does not see the SYN+ACK, and so cannot acknowledge it. Where the feed has only one
// side, that side shows the handshake's success by going on.
void Connection::add_acknowledgement(const Segment& segment, bool from_client) {
    if (state_ == State::syn_sent) {
        is_forged_ |= from_client && is_far(segment.packet.sequence(), syn_.sequence);
        if (!from_client || segment.packet.sequence() - 1 - syn_.sequence > syn_.size)
            return;
    } else if (state_ != State::syn_received) {
        return;
    } else if (from_client) {
        is_forged_ |= is_far(segment.packet.acknowledged(), synack_.sequence);
        if (segment.packet.acknowledged() != synack_.sequence + 1)
            return;
        // Without the SYN before it, the feed is out of order or lacks packets, and times may be
        // off.
        if (syn_.count > 0)
            client_rtt_ = synack_.delay_until(segment.time, segment.echo);
    } else if (segment.size == 0) {
        return; // A server also acknowledges a stray segment.
    }
    state_ = State::established;
    decide(Outcome::completed);
}

void Connection::add_to_exchange(const Segment& segment, bool from_client, Stream::Place place) {
    exchange_.set_may_have_lost(from_client_.may_have_lost() || from_server_.may_have_lost());
    if (state_ == State::established && syn_.count > 0)
        login_.add(segment, from_client, place, server_rtt_.value_or(Duration{}));
    if (place == Stream::Place::elsewhere)
        exchange_.give_up();
    else if (place == Stream::Place::next)
        from_client ? exchange_.add_from_client(segment) : exchange_.add_from_server(segment);
    if (segment.has(FLAG_FIN | FLAG_RST)) {
        is_closed_ = true;
        exchange_.close(segment.time, from_client);
    }
}

void Connection::decide(Outcome outcome) {
    is_pending_ = false;
    outcome_ = outcome;
}

Duration Connection::rtt() const {
    return server_rtt_ && client_rtt_ ? *server_rtt_ + *client_rtt_ : Duration::zero();
}

void Connection::follow_masks(const Trace& trace) {
    const bool was_traced = stream_weight_ != 0;
    if (is_pending_)
        handshake_weight_ =
            lasting_weight(handshake_weight_, trace.weight_of(id_, TRACE_HANDSHAKE));
    stream_weight_ = trace.weight_of(id_, TRACE_STREAM);
    is_cut_ |= trace.is_full || (was_traced && stream_weight_ == 0);
}

bool Connection::report(const Deadline& deadline, std::vector<Observation>& observations) {
    if (is_pending_ && deadline.now - start_ >= deadline.timeout)
        decide(state_ == State::syn_sent ? Outcome::unanswered : Outcome::half_open);
    if (std::exchange(is_cut_, false)) {
        from_client_.lose_track();
        from_server_.lose_track();
        exchange_.give_up();
        login_.give_up();
    }
    if (outcome_ == Outcome::completed && deadline.may_wait_for_name && site.empty() &&
        !client_spoke_ && deadline.now - start_ < longest_wait_for_name)
        return true;

    Observation seen{.key = key_, .start = start_, .outcome = std::exchange(outcome_, {})};
    // A connection that completes is seen if either its handshake or its stream is traced.
    const bool by_stream = seen.outcome == Outcome::completed && stream_weight_ != 0 &&
                           (handshake_weight_ == 0 || stream_weight_ < handshake_weight_);
    seen.weight = by_stream ? stream_weight_ : handshake_weight_;
    seen.stream_weight = stream_weight_;
    if (seen.weight == 0)
        seen.outcome = Outcome::none;
    if (seen.outcome != Outcome::none) {
        seen.is_attempt = !std::exchange(was_counted_, true);
        seen.was_retried = syn_.count > 1;
        seen.server_rtt = server_rtt_;
        seen.client_rtt = client_rtt_;
    }
    if (state_ == State::established && stream_weight_ != 0) {
        seen.response = exchange_.take_response();
        seen.login = login_.take(key_.dport);
        from_client_.report(seen);
        from_server_.report(seen);
    }
    seen.is_forged = std::exchange(is_forged_, false) && state_ != State::established;
    if (seen.outcome != Outcome::none || seen.response || seen.is_forged ||
        seen.login.result != Login::Result::none ||
        seen.segments + seen.spurious + seen.zero_windows + seen.stalls > 0) {
        seen.server_spoke =
            state_ == State::established && (synack_.count > 0 || from_server_.was_seen());
        seen.site = site;
        seen.rtt = rtt();
        observations.push_back(std::move(seen));
    }
    return is_pending_;
}

} // namespace weir::services
