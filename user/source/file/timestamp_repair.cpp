#include "user/source/file/timestamp_repair.hpp"

#include <algorithm>

namespace weir::source {
namespace {

/// A pipe may be carrying live traffic, whose next packet can be long in coming.
constexpr auto longest_lookahead_wait = std::chrono::milliseconds(250);

} // namespace

void TimestampRepair::hold(const CapturedPacket& packet) {
    held_.push_back({packet, {packet.data, packet.data + packet.captured}});
}

bool TimestampRepair::release(CapturedPacket& packet, Time& stated, Wait wait) {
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
    packet.time = clock_.date(stated, lookahead, lookahead.size() < wanted && reader_.finished());
    released_ = std::move(held_.front().bytes);
    released_.reserve(1); // Even a packet of no bytes needs an address.
    packet.data = released_.data();
    held_.pop_front();
    return true;
}

} // namespace weir::source
