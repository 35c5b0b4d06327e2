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
        bool taken = false; ///< Whether it is the target's turn.
        FlowSample suspect, others;
    };

    void claim(std::vector<Inbound> inbound, Input& input, std::vector<Finding>& floods);
    Inbound recall(const Target& target, Second now);

    Past stray_, others_;
    std::optional<Second> first_second_;
};

} // namespace weir::detect
