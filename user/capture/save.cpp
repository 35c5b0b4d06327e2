#include "user/capture/save.hpp"

#include <optional>
#include <utility>

#include "user/capture/pcap_file.hpp"
#include "user/common/error.hpp"

namespace weir {

SavedPackets save_recorded_packets(std::shared_ptr<const RecordRing> ring,
                                   const PacketSelection& selection, const std::string& path) {
    const std::uint32_t snaplen = ring->slot_size - sizeof(record);
    PcapBatch batch;
    std::optional<std::uint16_t> link_type; // A pcap file has but one.
    RingReader(std::move(ring)).drain([&](const RecordedPacket& packet) {
        if (selection.matches(packet) &&
            link_type.value_or(packet.header.link_type) == packet.header.link_type) {
            link_type = packet.header.link_type;
            batch.add(packet, snaplen);
        }
    });
    if (!link_type)
        return {};

    PcapFile file(path, *link_type, snaplen);
    try {
        file.append(batch);
    } catch (const SystemError&) {
        unlink(path.c_str());
        throw;
    }
    return {batch.packets(), batch.first(), batch.last()};
}

} // namespace weir
