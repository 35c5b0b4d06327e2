#pragma once

#include "user/services/observation.hpp"
#include "user/services/segment.hpp"

namespace weir::services {

/// One direction of a TCP connection. It finds retransmissions and shut windows.
class Stream {
public:
    /// Where a segment's data lies in the stream.
    enum class Place {
        no_data,  ///< It has none, or it is a keep-alive or a probe of a shut window.
        next,     ///< Right after all earlier data.
        repeat,   ///< It is a retransmission, and has no new data.
        elsewhere ///< It follows a gap, arrives out of order, or mixes old and new data.
    };

    /// Whether the feed has already had this very packet.
    bool is_copy(const Segment& segment, Duration rtt, Copies& copies);

    /// `rtt` is zero if it is not known.
    Place add(const Segment& segment, Duration rtt, const Stream& opposite);

    /// Takes a D-SACK from this stream's receiver, and counts the retransmissions that it proves
    /// spurious. Returns how long ago the oldest of those passed, or zero if there is none.
    Duration add_duplicate(const Segment& dsack);

    /// Call it when some packets will be missing from the trace.
    void lose_track();

    /// The flows count every packet, so they tell how much of a long transfer the trace left out.
    void add_counted(std::uint64_t packets) { counts_.counted_packets += packets; }
    /// Moves the counts into an observation.
    void report(Observation& observation);

    [[nodiscard]] bool was_seen() const { return was_seen_; }
    /// Whether it has had a retransmission that has not proved spurious.
    [[nodiscard]] bool may_have_lost() const { return lost_ > 0; }

private:
    /// Bytes that a later segment has overtaken. They were either lost or delayed on the way here.
    struct Hole {
        std::uint32_t from, to;
        Time time; ///< This and the rest are those of the overtaking segment.
        std::uint32_t timestamp;
        std::uint16_t ip_id;

        [[nodiscard]] bool was_sent_before(const Segment& filler, Duration rtt) const;
    };

    /// Retransmitted segments of one size that follow each other. A D-SACK may yet report them.
    struct Repeat {
        Range range;
        std::uint32_t size;     ///< Of each segment.
        std::uint32_t segments; ///< How many of them have not proved spurious.
        Time time;              ///< When the first one passed.
    };

    void note_window(const Segment& segment);
    void open_hole(Hole hole);
    void note_repeat(Repeat repeat);
    bool is_only_late(const Segment& segment, Duration rtt);
    [[nodiscard]] std::uint32_t segments_in(const Segment& segment, const Stream& opposite) const;

    std::optional<std::uint32_t> next_; ///< The number after the highest that was seen.
    std::vector<Hole> holes_;
    std::vector<Repeat> repeats_;    ///< The oldest comes first.
    std::optional<Time> shut_since_; ///< Since when this direction's sender has offered no window.
    bool has_stalled_ = false, was_seen_ = false;
    std::uint16_t mss_ = 0;
    std::uint32_t lost_ = 0; ///< The retransmitted segments that have not proved spurious.
    std::uint32_t originals_ = 0, copies_ = 0;

    struct Counts {
        std::uint32_t segments = 0, retransmitted = 0, spurious = 0, zero_windows = 0, stalls = 0;
        std::uint32_t traced_packets = 0, counted_packets = 0;
    } counts_;
};

} // namespace weir::services
