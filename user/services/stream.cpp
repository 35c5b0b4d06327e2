#include "user/services/stream.hpp"

#include <algorithm>
#include <cmath>

namespace weir::services {
namespace {

using namespace std::chrono_literals;

/// A reader that keeps up may still shut its window for a moment.
constexpr Duration least_stall = 500ms;
/// Wireshark takes a segment for reordered within this time, if it knows no round trip.
constexpr Duration usual_reordering = 3ms;
/// No window is this large, so a segment that lies farther back has wrapped around.
constexpr std::int32_t widest_window = 1 << 27;
/// The first segment that weir sees of a running stream may have overtaken this many bytes.
constexpr std::uint32_t first_hole = 1 << 16;
/// The oldest hole is forgotten first, and a segment that fills it counts as retransmitted.
constexpr std::size_t most_holes = 16;
/// A repeat needs to be kept only for the round trip that its D-SACK takes, and a sound path has
/// few in that time. If there are more, the oldest is forgotten and stays counted as lost.
constexpr std::size_t most_repeats = 16;
/// IP ids that lie this close together come from a counter, and not from chance.
constexpr int nearby_ids = 64;

constexpr std::uint32_t ethernet_mtu = 1500, jumbo_mtu = 9000;

} // namespace

// Without an IP id, a mirror's copy looks just like a retransmission. It is taken for a copy only
// if about half or more of this stream's earlier segments were copied too. Bare acknowledgements
// are left out of that count, since a receiver repeats those to report a loss.
bool Stream::is_copy(const Segment& segment, Duration rtt, Copies& copies) {
    const Copies::Verdict verdict = copies.add(segment, rtt);
    const bool is_doubled = 2 * copies_ + 1 >= originals_;
    const bool is_copy =
        verdict == Copies::Verdict::copy || (verdict == Copies::Verdict::alike && is_doubled);
    if (segment.size > 0 || segment.has(FLAG_SYN))
        ++(is_copy ? copies_ : originals_);
    counts_.traced_packets += segment.packet.packets;
    return is_copy;
}

Stream::Place Stream::add(const Segment& segment, Duration rtt, const Stream& opposite) {
    note_window(segment);
    if (segment.has(FLAG_RST))
        return Place::no_data;
    was_seen_ = true;
    mss_ = segment.mss != 0 ? segment.mss : mss_;
    if (!next_ || distance(segment.first(), *next_) > widest_window) {
        holes_.clear();
        next_ = segment.first() - (segment.has(FLAG_SYN) ? 0 : first_hole);
    }

    const std::int32_t ahead = distance(*next_, segment.first());
    const bool is_probe = segment.size <= 1 && !segment.has(FLAG_SYN | FLAG_FIN) &&
                          (ahead == -1 || (ahead == 0 && opposite.shut_since_));
    if (is_probe)
        return Place::no_data;
    if (ahead > 0)
        open_hole({*next_, segment.first(), segment.time, segment.timestamp, segment.ip_id});
    if (distance(*next_, segment.end()) > 0)
        next_ = segment.end();
    if (segment.size == 0)
        return Place::no_data;

    const std::uint64_t segments = segments_in(segment, opposite);
    counts_.segments += segments;
    if (ahead == 0)
        return Place::next;
    if (ahead > 0 || is_only_late(segment, rtt))
        return Place::elsewhere;

    const std::uint32_t repeated = std::min<std::int64_t>(segment.size, -std::int64_t{ahead});
    const std::uint32_t count = (segments * repeated + segment.size - 1) / segment.size;
    note_repeat({.range = {segment.first(), segment.first() + repeated},
                 .size = (repeated + count - 1) / count,
                 .segments = count,
                 .time = segment.time});
    return repeated == segment.size ? Place::repeat : Place::elsewhere;
}

// Bytes are rounded to whole segments. That leaves out the single byte that a receiver reports for
// a keep-alive, which is no retransmission.
Duration Stream::add_duplicate(const Segment& dsack) {
    Duration longest{};
    std::uint32_t unexplained = dsack.duplicate.size();
    for (Repeat& repeat : repeats_) {
        const std::uint32_t bytes = std::min(repeat.range.overlap(dsack.duplicate), unexplained);
        const std::uint32_t spurious =
            std::min((bytes + repeat.size / 2) / repeat.size, repeat.segments);
        if (spurious == 0)
            continue;
        unexplained -= bytes;
        repeat.segments -= spurious;
        lost_ -= spurious;
        counts_.spurious += spurious;
        longest = std::max(longest, dsack.time - repeat.time);
    }
    std::erase_if(repeats_, [](const Repeat& repeat) { return repeat.segments == 0; });
    return longest;
}

void Stream::lose_track() {
    next_.reset();
    shut_since_.reset();
}

void Stream::report(Observation& observation) {
    const Counts counts = std::exchange(counts_, {});
    const double scale = std::max(1.0, static_cast<double>(counts.counted_packets) /
                                           std::max<std::uint32_t>(counts.traced_packets, 1));
    observation.traced_segments += counts.segments;
    observation.segments += std::llround(scale * counts.segments);
    observation.retransmitted += std::llround(scale * counts.retransmitted);
    observation.spurious += std::llround(scale * counts.spurious);
    observation.zero_windows += counts.zero_windows;
    observation.stalls += counts.stalls;
}

void Stream::note_window(const Segment& segment) {
    if (shut_since_ && segment.time - *shut_since_ >= least_stall &&
        !std::exchange(has_stalled_, true))
        ++counts_.stalls;
    if (segment.packet.window() != 0 || segment.has(FLAG_SYN | FLAG_FIN | FLAG_RST)) {
        shut_since_.reset();
        has_stalled_ = false;
        return;
    }
    ++counts_.zero_windows;
    shut_since_ = shut_since_.value_or(segment.time);
}

void Stream::open_hole(Hole hole) {
    if (holes_.size() >= most_holes)
        holes_.erase(holes_.begin());
    holes_.push_back(hole);
}

void Stream::note_repeat(Repeat repeat) {
    counts_.retransmitted += repeat.segments;
    lost_ += repeat.segments;
    if (!repeats_.empty() && repeats_.back().range.to == repeat.range.from &&
        repeats_.back().size == repeat.size) {
        repeats_.back().range.to = repeat.range.to;
        repeats_.back().segments += repeat.segments;
        return;
    }
    if (repeats_.size() >= most_repeats)
        repeats_.erase(repeats_.begin());
    repeats_.push_back(repeat);
}

// The sender's own marks give the order of sending. Without them, time must tell: a sender cannot
// learn of a loss and mend it in less than a round trip, which may have shrunk since the handshake.
bool Stream::Hole::was_sent_before(const Segment& filler, Duration rtt) const {
    if (timestamp != filler.timestamp)
        return distance(timestamp, filler.timestamp) > 0;
    const auto ids = static_cast<std::int16_t>(filler.ip_id - ip_id);
    if (ids != 0 && std::abs(ids) < nearby_ids)
        return ids > 0;
    return filler.time - time >= (rtt > Duration::zero() ? rtt / 2 : usual_reordering);
}

/// Whether the segment fills a hole, and the network only delayed it. Its bytes leave the hole.
bool Stream::is_only_late(const Segment& segment, Duration rtt) {
    const auto found = std::ranges::find_if(holes_, [&](const Hole& hole) {
        return segment.first() - hole.from < hole.to - hole.from;
    });
    if (found == holes_.end())
        return false;
    Hole rest = *found;
    found->to = segment.first();
    if (found->from == found->to)
        holes_.erase(found);
    rest.from = segment.end();
    if (distance(rest.from, rest.to) > 0)
        open_hole(rest);
    return !rest.was_sent_before(segment, rtt);
}

/// A host that offloads segmentation shows one large packet where the wire has several.
std::uint32_t Stream::segments_in(const Segment& segment, const Stream& opposite) const {
    if (segment.packet.packets > 1)
        return segment.packet.packets;
    const std::uint32_t headers = TCP_HEADER + (segment.packet.key.family == FLOW_IPV6 ? 40 : 20);
    const std::uint32_t ip_length = headers + segment.options + segment.size;
    if (ip_length <= ethernet_mtu)
        return 1;
    std::uint32_t mss = mss_ != 0 && opposite.mss_ != 0 ? std::min(mss_, opposite.mss_)
                                                        : std::max(mss_, opposite.mss_);
    if (mss <= segment.options) { // The handshake was not seen. Amazon's jumbo frames have 9001.
        const bool is_jumbo = ip_length - jumbo_mtu <= 1;
        mss = is_jumbo ? segment.size : ethernet_mtu - headers;
    }
    const std::uint32_t room = mss - segment.options;
    return segment.size <= mss ? 1 : (segment.size + room - 1) / room;
}

} // namespace weir::services
