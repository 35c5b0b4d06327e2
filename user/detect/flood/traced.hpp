// The packets of the trace, in the form that a flood's filter needs.
#pragma once

#include "user/detect/prefix.hpp"
#include "user/model/trace.hpp"

namespace weir::detect {

/// A traced packet, which stands for itself alone.
struct Traced : SampledPacket {
    Second second = 0;
    /// It is a SYN that is known to be a client's, since its handshake was completed or it was
    /// sent again as an operating system does.
    bool is_clients = false;
};
using TracedPackets = std::vector<Traced>;

Traced traced_of(const TracedPacket& packet, Second now);

/// Equal for a flow and its packets.
std::uint64_t flow_id(const WeightedFlow& flow);

} // namespace weir::detect
