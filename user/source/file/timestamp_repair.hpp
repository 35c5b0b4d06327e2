#pragma once

#include <algorithm>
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

    /// A pipe may be carrying live traffic, whose next packet can be long in coming.
    static constexpr auto longest_lookahead_wait = std::chrono::milliseconds(250);

    void hold(const CapturedPacket& packet) {
        held_.push_back({packet, {packet.data, packet.data + packet.captured}});
    }

    bool release(CapturedPacket& packet, Time& stated, Wait wait) {
        stated = held_.front().packet.time;
        const std::size_t wanted = clock_.lookahead_for(stated);
        wait.deadline = std::min(wait.deadline.value_or(SteadyTime::max()),
                                 std::chrono::steady_clock::now() + longest_lookahead_wait);
        while (held_.size() <= wanted && reader_.next(packet, wait))
            hold(packet);

        std::vector<Time> lookahead;
        for (std::size_t i = 1; i <= wanted && i < held_.size(); ++i)
            lookahead.push_back(held_[i].packet.time);
        packet = held_.front().packet;
        packet.time =
            clock_.date(stated, lookahead, lookahead.size() < wanted && reader_.finished());
        released_ = std::move(held_.front().bytes);
        released_.reserve(1); // Even a packet of no bytes needs an address.
        packet.data = released_.data();
        held_.pop_front();
        return true;
    }

    CaptureReader& reader_;
    PacketClock clock_;
    std::deque<Held> held_;
    std::vector<std::uint8_t> released_;
};

} // namespace weir::source
