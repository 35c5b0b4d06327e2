#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "user/capture/selection.hpp"

namespace weir {

struct SavedPackets {
    std::uint64_t packets = 0;
    Time first, last;
};

/// Writes the selected packets that the ring holds now to a new pcap file, for its owner and group
/// only. Makes no file if there is no such packet. Throws SystemError, as when `path` exists.
SavedPackets save_recorded_packets(std::shared_ptr<const RecordRing> ring,
                                   const PacketSelection& selection, const std::string& path);

} // namespace weir
