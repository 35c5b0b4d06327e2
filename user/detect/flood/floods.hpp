// Follows each flood from second to second, and takes its flows out of the rest.
#pragma once

#include "user/detect/detector.hpp"
#include "user/detect/flood/criteria.hpp"
#include "user/detect/flood/packet_sampler.hpp"
#include "user/services/past/past.hpp"

namespace weir::detect {

class FloodDetector final : public Detector {
public:
    void judge(Input& input, Findings& findings) override;

private:
    /// What goes to one target.
    struct Inbound {
        bool is_due = false; ///< Whether this call of claim() is to handle the target.
        FlowSample suspect, others;
    };

    /// Returns the servers whose floods only their past reveals.
    std::vector<Target> weigh_by_past(Input& input);
    /// Moves each due target's flood out of the input's flows, and into a finding.
    void claim(std::vector<Inbound> inbound, Input& input, std::vector<Finding>& floods);
    Inbound take_from_recent(const Target& target, Second now);

    services::Past past_;
    PacketSampler packets_;
    RecentFlows stray_, others_;
    std::optional<Second> first_second_;
};

} // namespace weir::detect
