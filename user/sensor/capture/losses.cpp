#include "user/sensor/capture/losses.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace weir::sensor {

double Loss::within(Time start, Time end) const {
    if (from >= start && to <= end)
        return packets;
    // A start that was taken from the packet after the gap has lost its nanoseconds.
    if (std::chrono::floor<std::chrono::microseconds>(to) <= start || from >= end || to <= from)
        return 0;
    return packets * to_seconds(std::min(to, end) - std::max(from, start)) / to_seconds(to - from);
}

Loss loss_in(const recorder::Gap& gap, const recorder::PacketSelection& wanted,
             const recorder::RingReader& reader) {
    const recorder::Tally lost = gap.after.since(gap.before);
    recorder::PacketSelection counted;
    if (wanted.mark && *wanted.mark < COUNTED_MARKS)
        counted.mark = wanted.mark;

    double candidates = 0, matches = 0;
    reader.visit_neighbours(gap, [&](const recorder::RecordedPacket& packet) {
        candidates += counted.matches(packet) ? 1 : 0;
        matches += wanted.matches(packet) ? 1 : 0;
    });
    const auto count =
        static_cast<double>(counted.mark ? lost.with_mark(*counted.mark) : lost.records);
    return {gap.from == Time::min() ? gap.to : gap.from, gap.to,
            matches == candidates ? count : count * matches / candidates};
}

void Losses::settle(Time start, Time end) {
    const auto is_past = [end](const Loss& loss) { return loss.to <= end; };
    for (const Loss& loss : open_)
        settled_ += is_past(loss) ? loss.within(start, end) : 0;
    std::erase_if(open_, is_past);
}

std::uint64_t Losses::within(Time start, Time end) const {
    double sum = settled_;
    for (const Loss& loss : open_)
        sum += loss.within(start, end);
    return std::llround(sum);
}

} // namespace weir::sensor
