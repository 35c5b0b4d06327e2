// Decision diagrams: functions from a frame to a small integer, which test terms in one order.
//
// Every path tests terms in the order of Terms::precedes(), and none twice. Neighbouring edges lead
// to different places, and each test is stored once. So equal diagrams have one number, and two can
// be combined by walking them side by side.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <map>
#include <unordered_map>
#include <vector>

#include "filters/plan/plan.hpp"

namespace weir::filters {

using DiagramId = std::uint32_t;

/// Work or size has passed its limit; the caller takes a simpler way.
struct TooComplex : std::exception {};

/// The most instructions that a diagram or a section may need. Costs are only estimates, so this is
/// well below the 32767 that a jump can span.
inline constexpr std::size_t max_section_cost = 24'000;

/// Roughly how many instructions the test takes, at most.
std::size_t cost_of(const Test& test, const Terms& terms);

/// Appends an edge, or lengthens the last one if it leads to the same place.
void extend(std::vector<Edge>& edges, Edge edge);

struct DiagramStats {
    std::size_t cost = 0;
    std::size_t most_edges = 0;
    std::vector<TermId> terms; ///< Sorted.
};

class Diagrams {
public:
    static constexpr DiagramId never = 0;  ///< The constant 0.
    static constexpr DiagramId always = 1; ///< The constant 1.

    explicit Diagrams(Terms& terms);

    [[nodiscard]] Terms& terms() const { return terms_; }

    [[nodiscard]] bool is_constant(DiagramId id) const { return nodes_[id].test.edges.empty(); }
    [[nodiscard]] std::int32_t value(DiagramId constant) const { return nodes_[constant].value; }

    /// The first test; its edges lead to diagrams.
    [[nodiscard]] const Test& top(DiagramId id) const { return nodes_[id].test; }

    /// Whether any of its tests is of the term. Past 64 terms in all, it errs towards yes.
    [[nodiscard]] bool may_test(DiagramId id, TermId term) const {
        return (nodes_[id].tested & term_bits_.at(term)) != 0;
    }

    /// `inside` where the term lies in the range, `outside` elsewhere, and 0 where it is absent.
    DiagramId branch(TermId term, Range range, DiagramId inside, DiagramId outside);

    DiagramId either(DiagramId one, DiagramId other) { return choose({one, always, other}); }
    DiagramId difference(DiagramId left, DiagramId right);

    /// Two constants that stand for diagrams, until substitute() puts those in their place.
    DiagramId placeholder(std::size_t number) { return constant(number == 0 ? 2 : 3); }
    DiagramId substitute(DiagramId id, DiagramId first, DiagramId second);

    /// The diagram, for frames that lack the term, which must not follow its first test.
    [[nodiscard]] DiagramId without(DiagramId id, TermId term) const;

    /// Rebuilds a diagram from the bottom up. `made` says what its constants become, and `make`
    /// gets each test once, with edges to what it has returned before.
    std::uint32_t rebuild(DiagramId id, std::map<DiagramId, std::uint32_t>& made,
                          const std::function<std::uint32_t(Test)>& make) const;

    /// Copies a diagram of zeros and ones from another store with the same terms.
    DiagramId adopt(DiagramId id, const Diagrams& from);

    [[nodiscard]] DiagramStats stats(DiagramId id) const;

    /// Sets how much more work may be done before spend(), or an operation, throws TooComplex.
    void allow(std::size_t work);
    void spend(std::size_t work);

private:
    struct Node {
        Test test;
        std::int32_t value = 0;
        std::uint64_t tested = 0; ///< The term_bits_ of all its tests.
    };

    using Operands = std::array<DiagramId, 3>;
    using Operation = DiagramId (Diagrams::*)(Operands);

    DiagramId constant(std::int32_t value);
    DiagramId intern(Test test);
    DiagramId choose(Operands operands);
    DiagramId subtract(Operands operands);
    DiagramId fill_in(Operands operands);
    DiagramId expand(Operation operation, Operands operands);
    [[nodiscard]] TermId first_term(Operands operands) const;

    Terms& terms_;
    std::deque<Node> nodes_; // References to them outlive additions.
    std::map<std::int32_t, DiagramId> constants_;
    std::unordered_multimap<std::size_t, DiagramId> by_hash_;
    std::unordered_map<TermId, std::uint64_t> term_bits_;
    std::map<Operands, DiagramId> results_;
    std::size_t stored_edges_ = 0;
    std::size_t work_left_ = 0;
};

} // namespace weir::filters
