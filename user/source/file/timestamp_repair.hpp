#pragma once

#include <deque>
#include <vector>

#include "user/common/clock.hpp"
#include "user/source/file/capture_reader.hpp"

namespace weir::source {

/// Gives a capture's packets in the file's order, and corrects outliers among their timestamps.
class TimestampRepair {
public:
    explicit TimestampRepair(CaptureReader& reader) : reader_(reader) {}

    /// As CaptureReader::next(). `stated` is the time that the file gave.
    bool next(CapturedPacket& packet, Time& stated, const Wait& wait) {
        if (!held_.empty())
            return release(packet, stated, wait);
        if (!reader_.next(packet, wait))
            return false;
        if (clock_.lookahead_for(packet.time) == 0) {
            stated = clock_.date(packet.time);
            return true;
        }
        hold(packet);
        return release(packet, stated, wait);
    }

    [[nodiscard]] bool finished() const { return held_.empty() && reader_.finished(); }

private:
    struct Held {
        CapturedPacket packet;
        std::vector<std::uint8_t> bytes;
    };

    void hold(const CapturedPacket& packet);
    bool release(CapturedPacket& packet, Time& stated, Wait wait);

    CaptureReader& reader_;
    PacketClock clock_;
    std::deque<Held> held_;
    std::vector<std::uint8_t> released_;
};

} // namespace weir::source
