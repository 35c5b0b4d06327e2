// Two rules that test a later term should share that test. There are two ways to arrange that.
//
// If the later test is small, it is copied into each arm of this one, as in any decision tree.
//
// But copying would give N rules such as "source or destination is in my subnet" N * N leaves.
// Since counters are sums, a rule f can instead be taken apart as
//
//     f = typical + (f - typical)
//
// where `typical` is what f comes to for most values of this term. The typical parts of all rules
// are tested together in the sequel. Each difference is zero for all but a few values, so an arm
// holds few of them. A difference can be negative, and decode() then subtracts its counter.
#include "filters/plan/fork.hpp"

#include <algorithm>

namespace weir::filters {
namespace {

/// A later test is copied into the arms if all its copies have no more edges than this.
constexpr std::size_t max_copied_edges = 128;

/// More constants than this are counted once, rather than as a part of every arm's counter.
constexpr std::size_t max_copied_constants = 8;

struct TermOrder {
    const Terms* terms;
    bool operator()(TermId first, TermId second) const { return terms->precedes(first, second); }
};

class Forker {
public:
    explicit Forker(Diagrams& diagrams) : diagrams_(diagrams), terms_(diagrams.terms()) {}

    Fork run(const Parts& parts) {
        fork_.term = first_term(*std::min_element(parts.begin(), parts.end(), [&](Part a, Part b) {
            return terms_.precedes(first_term(a), first_term(b));
        }));
        for (const Part& part : parts)
            if (first_term(part) == fork_.term)
                here_.push_back(part);
        fork_.cuts = cuts_of(here_);
        fork_.arms.resize(fork_.cuts.size());

        const Parts typicals = survey(parts);
        choose_copies();
        for (std::size_t i = 0; i < parts.size(); ++i)
            if (first_term(parts[i]) == fork_.term)
                spread(parts[i], is_deferred(typicals[i]) ? typicals[i].diagram : Diagrams::never);
            else if (later_.at(first_term(parts[i])).copied)
                copy(parts[i]);
            else
                fork_.sequel.push_back(parts[i]);
        return std::move(fork_);
    }

private:
    /// A test that comes after this one.
    struct Later {
        Parts parts;
        bool small = false;
        bool copied = false; ///< It is small, and some arm has to make this test anyway.
    };

    [[nodiscard]] TermId first_term(Part part) const { return diagrams_.top(part.diagram).term; }

    /// Every value after which one of the parts changes.
    std::vector<std::uint32_t> cuts_of(const Parts& parts) {
        std::vector<std::uint32_t> cuts;
        for (const Part& part : parts)
            for (const Edge& edge : diagrams_.top(part.diagram).edges)
                cuts.push_back(edge.last);
        diagrams_.spend(cuts.size());
        std::sort(cuts.begin(), cuts.end());
        cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
        return cuts;
    }

    /// Returns each part's typical outcome of this test, and notes the tests that come next.
    Parts survey(Parts parts) {
        for (Part& part : parts) {
            if (first_term(part) == fork_.term)
                part.diagram = typical_of(diagrams_.top(part.diagram), terms_);
            if (!diagrams_.is_constant(part.diagram))
                later_[first_term(part)].parts.push_back(part);
            else if (part.diagram != Diagrams::never)
                ++typical_constants_;
        }
        return parts;
    }

    /// Decides which later tests to copy into the arms. It goes in the order of the terms, since a
    /// test that is copied brings its own later tests into the arms.
    void choose_copies() {
        Parts in_arms = here_;
        for (auto& entry : later_) {
            Later& later = entry.second;
            later.small = fork_.cuts.size() * cuts_of(later.parts).size() <= max_copied_edges;
            later.copied =
                later.small && std::any_of(in_arms.begin(), in_arms.end(), [&](Part part) {
                    return diagrams_.may_test(part.diagram, entry.first);
                });
            if (later.copied)
                in_arms.insert(in_arms.end(), later.parts.begin(), later.parts.end());
        }
    }

    /// Whether to move a typical part to the sequel. The counts are right either way, but it saves
    /// work only if other parts share its test there.
    [[nodiscard]] bool is_deferred(Part typical) const {
        if (diagrams_.is_constant(typical.diagram))
            return typical_constants_ > max_copied_constants;
        const Later& later = later_.at(first_term(typical));
        return later.parts.size() > 1 && !later.small;
    }

    static void add(Parts& parts, Part part) {
        if (part.diagram != Diagrams::never)
            parts.push_back(part);
    }

    /// A frame that lacks this term takes no arm, but the part may not need the term.
    void copy(Part part) {
        for (Parts& arm : fork_.arms)
            arm.push_back(part);
        if (terms_[fork_.term].fallible)
            add(fork_.if_absent, {part.bundle, diagrams_.without(part.diagram, fork_.term)});
    }

    /// Adds `deferred` to the sequel, and the rest of the part to each arm where that is not zero.
    void spread(Part part, DiagramId deferred) {
        add(fork_.sequel, {part.bundle, deferred});
        const Test& test = diagrams_.top(part.diagram);
        std::size_t arm = 0;
        for (const Edge& edge : test.edges) {
            const auto end = static_cast<std::size_t>(
                std::upper_bound(fork_.cuts.begin(), fork_.cuts.end(), edge.last) -
                fork_.cuts.begin());
            const DiagramId rest = diagrams_.difference(edge.to, deferred);
            if (rest != Diagrams::never)
                for (diagrams_.spend(end - arm); arm < end; ++arm)
                    fork_.arms[arm].push_back({part.bundle, rest});
            arm = end;
        }
        if (terms_[fork_.term].fallible)
            add(fork_.if_absent,
                {part.bundle,
                 diagrams_.difference(test.if_absent, diagrams_.without(deferred, fork_.term))});
    }

    Diagrams& diagrams_;
    const Terms& terms_;
    Fork fork_;
    Parts here_;
    std::map<TermId, Later, TermOrder> later_{TermOrder{&terms_}};
    std::size_t typical_constants_ = 0;
};

} // namespace

Fork fork_on_first_term(const Parts& parts, Diagrams& diagrams) {
    return Forker(diagrams).run(parts);
}

} // namespace weir::filters
