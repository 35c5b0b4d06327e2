// Follows each flood from second to second, and takes its flows out of the rest.
#pragma once

#include "user/detect/detector.hpp"
#include "user/detect/flood/criteria.hpp"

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

    /// Moves each due target's flood out of the input's flows, and into a finding.
    void claim(std::vector<Inbound> inbound, Input& input, std::vector<Finding>& floods);
    Inbound take_from_recent(const Target& target, Second now);

    RecentFlows stray_, others_;
    std::optional<Second> first_second_;
};

} // namespace weir::detect
