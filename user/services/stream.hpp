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
        repeat,   ///< Within earlier data, so it is a retransmission.
        elsewhere ///< After a gap, in one, or partly within earlier data.
    };

    /// Whether the feed has already had this very packet.
    bool is_copy(const Segment& segment, Duration rtt, Copies& copies);

    /// `rtt` is zero if it is not known.
    Place add(const Segment& segment, Duration rtt, const Stream& opposite);

    /// Call it when this stream's receiver says that it got so many bytes twice.
    void add_duplicate(std::uint32_t bytes);

    /// Call it when some packets will be missing from the trace.
    void lose_track();

    /// The flows count every packet, so they tell how much of a long transfer the trace left out.
    void add_counted(std::uint64_t packets) { counts_.counted_packets += packets; }
    /// Moves the counts into an observation.
    void report(Observation& observation);

    [[nodiscard]] bool was_seen() const { return was_seen_; }
    /// Whether it has had a retransmission that has not proved spurious.
    [[nodiscard]] bool may_have_lost() const { return repairs_ > 0; }

private:
    /// Bytes that a later segment has overtaken. They were either lost or delayed on the way here.
    struct Hole {
        std::uint32_t from, to;
        Time time; ///< This and the rest are those of the overtaking segment.
        std::uint32_t timestamp;
        std::uint16_t ip_id;

        [[nodiscard]] bool was_sent_before(const Segment& filler, Duration rtt) const;
    };

    void note_window(const Segment& segment);
    void open_hole(Hole hole);
    bool is_only_late(const Segment& segment, Duration rtt);
    [[nodiscard]] std::uint32_t segments_in(const Segment& segment, const Stream& opposite) const;

    std::optional<std::uint32_t> next_; ///< The number after the highest that was seen.
    std::vector<Hole> holes_;
    std::optional<Time> shut_since_; ///< Since when this direction's sender has offered no window.
    bool has_stalled_ = false, was_seen_ = false;
    std::uint16_t mss_ = 0;
    std::uint16_t repair_size_ = 0; ///< The size of the latest segment that was retransmitted.
    std::uint32_t repairs_ = 0;     ///< The retransmitted segments that have not proved spurious.
    std::uint32_t originals_ = 0, copies_ = 0;

    struct Counts {
        std::uint32_t segments = 0, retransmitted = 0, spurious = 0, zero_windows = 0, stalls = 0;
        std::uint32_t traced_packets = 0, counted_packets = 0;
    } counts_;
};

} // namespace weir::services
