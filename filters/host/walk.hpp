// Follows a plan in user space.
#pragma once

#include <span>
#include <vector>

#include "filters/plan/plan.hpp"

namespace weir::filters {

/// The steps of all sections, linked by pointers and with the common forms of term decoded in
/// place.
class UserSpacePlan {
public:
    /// The plan must outlive this.
    explicit UserSpacePlan(const Plan& plan);
    UserSpacePlan(const UserSpacePlan&) = delete;
    UserSpacePlan& operator=(const UserSpacePlan&) = delete;

    Verdict classify(const FrameView& frame, std::span<counter> slots) const;

private:
    class Linker;
    class Walker;
    struct Node;

    /// Index number 0 is the constant 0.
    static constexpr std::size_t max_indexes = 8;
    static constexpr std::size_t views = 2;
    static constexpr std::uint32_t length_origin = max_indexes * views;

    /// The four bytes before `end` plus an index, under a mask: one form for loads of every size.
    struct Field {
        std::uint32_t end = max_word; ///< The default lies beyond every frame.
        std::uint32_t mask = 0;
        std::uint32_t origin = 0; ///< index * views + view, or length_origin.
    };

    /// A header's length, (field * 2^32 >> shift), plus the index at which that header starts.
    struct Index {
        Field field;
        std::uint8_t shift = 32;
        std::uint8_t start = 0;
    };

    struct Arm {
        std::uint32_t last = 0;
        const Node* to = nullptr;
    };

    struct Node {
        enum class Kind : std::uint8_t { field, count, done, step };

        Kind kind = Kind::step;
        Field field;
        std::uint32_t slot = 0;
        std::uint32_t likely_low = 0; ///< The lowest value of a test's widest edge.
        std::uint32_t likely_span = 0;
        const Node* next = nullptr; ///< Where the widest edge leads.
        const Node* otherwise = nullptr;
        std::vector<Arm> arms;
        const Step* step = nullptr;
    };

    const Terms& terms_;
    std::span<const std::uint8_t> tables_;
    std::vector<const Shortcut*> leading_; ///< The shortcuts that run first; they need no nodes.
    std::vector<Index> indexes_;
    std::vector<Node> nodes_;
    const Node* entry_ = nullptr;
};

} // namespace weir::filters
