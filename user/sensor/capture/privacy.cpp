#include "user/sensor/capture/privacy.hpp"

#include "user/source/open.hpp"

namespace weir::sensor {

// An operator who gives a snap length, or chooses the packets by an expression, asks for their
// contents.
Snapper::Snapper(const Firing& firing)
    : snaplen_(firing.trigger.snaplen),
      hides_payloads_(firing.incident && !firing.trigger.has_own_snaplen &&
                      firing.expression.empty()) {
    if (hides_payloads_ && !firing.incident->filter.pcap.empty()) {
        // An incident's start leaves out a first second in which the flood had only a few packets.
        attack_start_ = firing.incident->start - std::chrono::seconds(1);
        is_attack_.emplace(firing.incident->filter.pcap, false);
    }
}

std::uint32_t Snapper::snaplen_for(const recorder::RecordedPacket& packet) {
    if (!hides_payloads_ || (is_attack_ && packet.time >= attack_start_ && (*is_attack_)(packet)))
        return snaplen_;
    return std::min(snaplen_, source::header_size_of(packet.header, packet.bytes));
}

} // namespace weir::sensor
