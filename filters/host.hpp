// Follows a plan on the host.
#pragma once

#include <span>
#include <vector>

#include "filters/plan.hpp"

namespace weir::filters {

/// The steps of all units, linked by pointers and with the common terms decoded in place.
class HostPlan {
public:
    /// The plan must outlive this.
    explicit HostPlan(const Plan& plan);
    HostPlan(const HostPlan&) = delete;
    HostPlan& operator=(const HostPlan&) = delete;

    Verdict classify(const FrameView& frame, std::span<counter> slots) const;

private:
    struct Node;

    struct Arm {
        std::uint32_t last = 0;
        const Node* to = nullptr;
    };

    struct Node {
        enum class Kind : std::uint8_t { field, term, count, effect, run, reset, discard, done };

        Kind kind = Kind::done;
        Access access;                 ///< A field is these bytes,
        TermId term = Terms::zero;     ///< further on by this term,
        std::uint32_t mask = max_word; ///< under this mask.
        std::uint32_t slot = 0;
        Range likely;               ///< The values of the widest edge,
        const Node* next = nullptr; ///< and where it leads.
        const Node* otherwise = nullptr;
        std::vector<Arm> arms;
        const Step* step = nullptr;

        [[nodiscard]] const Node* follow(std::uint64_t value) const;
    };

    class Linker;

    const Terms& terms_;
    std::vector<Node> nodes_;
    const Node* entry_ = nullptr;
};

} // namespace weir::filters
