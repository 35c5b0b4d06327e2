// Turns flows into packets.
//
// The flows say how much traffic there is, and which of it is the flood. The trace has the headers,
// but only of some conversations. So the flows and the traced packets are each sorted into two
// *sides*, the flood and the honest traffic, and then the flows are turned into packets:
//
//     If the trace has                              the flow gets
//     packets of this flow                          those packets
//     only others of its vector, on its side        the headers of one of those
//     none of its vector                            typical headers
//
// A flood has too many flows of only a few packets (*light* flows) to treat each one so. All of the
// flood's traced packets stand for those flows together.
#pragma once

#include <map>
#include <set>

#include "user/detect/flood/traced.hpp"

namespace weir::detect {

/// The traced packets of one side, from which its flows get their headers.
class PacketSide {
public:
    /// The packet must outlive this, and be no older than those before it.
    void add(const Traced& packet);

    /// A flood may change its headers, and a rule must then match the new ones.
    void keep_latest_second();

    /// Gives each flow its own latest packets, or else the headers of another.
    void add_flows(FlowSpan flows, std::size_t budget, PacketSample& packets);

    /// One light flow of a flood is as good as another, so the traced packets of a vector share the
    /// traffic of its light flows. The flows tell exactly how much of that has each size, so
    /// packets stand for the flows of their own size where they can. Returns the other flows.
    FlowSample add_light_flows(FlowSpan flows, PacketSample& packets) const;

private:
    using Pool = std::vector<const Traced*>;

    SampledPacket borrowed_for(const WeightedFlow& flow);

    Map<std::uint64_t, Pool> by_flow_;
    std::map<std::uint32_t, Pool> by_vector_;
    std::set<const Traced*> lenders_; ///< Those whose headers a flow has borrowed.
};

} // namespace weir::detect
