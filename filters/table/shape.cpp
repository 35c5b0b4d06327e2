#include "filters/table/shape.hpp"

#include <algorithm>
#include <utility>

#include <linux/if_ether.h>

#include "filters/table/partition.hpp"

namespace weir::filters {
namespace {

constexpr std::uint32_t byte_values = 256;

/// An Exclusion is read without a bounds check, so it must stay well within frame.bytes.
constexpr std::uint32_t max_excluded_offset = 2048;

class Restrictor {
public:
    Restrictor(const Shape& shape, const Diagrams& diagrams, Forest& forest)
        : shape_(shape), diagrams_(diagrams), terms_(diagrams.terms()), forest_(forest) {}

    /// Throws TooComplex.
    Restriction run(DiagramId diagram) {
        const TreeId tree = tree_of(diagram);
        return {tree, std::move(premises_)};
    }

private:
    TreeId tree_of(DiagramId diagram) {
        if (const auto known = trees_.find(diagram); known != trees_.end())
            return known->second;
        const TreeId tree = translate(diagrams_.top(diagram));
        return trees_[diagram] = tree;
    }

    TreeId translate(const Test& test) {
        const TermId term = simplify(test.term);
        if (terms_[term].kind == Term::Kind::constant)
            return tree_of(follow_edges(test.edges, terms_[term].value));
        const TermId source = source_of(terms_, term);
        const bool is_word = terms_[source].access.size == 4;
        if ((is_word && source != term) || !require_present(source))
            return exclude(test, term);
        if (terms_[source].access.size == 1 && source != term)
            return test_of_byte(test, term, source);
        Forest::Node node{term};
        for (const Edge& edge : test.edges)
            extend(node.edges, {edge.last, tree_of(edge.to)});
        return forest_.intern(std::move(node));
    }

    /// Whatever is worked out from a byte is a test of the byte, so all its masks are one field.
    TreeId test_of_byte(const Test& test, TermId term, TermId byte) {
        Forest::Node node{byte};
        for (std::uint32_t value = 0; value < byte_values; ++value)
            extend(node.edges,
                   {value, tree_of(follow_edges(test.edges, value_from(terms_, term, value)))});
        node.edges.back().last = max_word;
        return forest_.intern(std::move(node));
    }

    /// Assumes that a test for a few payload values fails. Frames that pass it miss the shortcut.
    TreeId exclude(const Test& test, TermId term) {
        if (!can_exclude(terms_[term]))
            throw TooComplex();
        const TreeId typical = tree_of(test.if_absent);
        std::uint32_t first = 0;
        for (const Edge& edge : test.edges) {
            if (tree_of(edge.to) != typical) {
                premises_.rare[term].insert(first);
                if (first != std::min(edge.last, terms_[term].range.high) ||
                    premises_.rare_values() > max_rare_values)
                    throw TooComplex();
            }
            first = edge.last + 1;
        }
        return typical;
    }

    /// One value of a single byte is not rare enough. An index must come from a table of bytes.
    bool can_exclude(const Term& load) {
        if (load.kind != Term::Kind::load || load.access.size == 1 ||
            load.access.offset > max_excluded_offset)
            return false;
        const TermId source = source_of(terms_, load.left);
        return load.left == Terms::zero ||
               (terms_[load.left].range.high < byte_values && terms_[source].access.size == 1 &&
                require_present(source));
    }

    /// Makes it a premise that the term can index a table, if that is so for most frames.
    bool require_present(TermId id) {
        const Term& term = terms_[id];
        if (term.kind == Term::Kind::property) {
            premises_.properties.insert(static_cast<Property>(term.value));
            return true;
        }
        if (term.kind != Term::Kind::load || term.left != Terms::zero ||
            term.access.offset > shape_.headers - term.access.size)
            return false;
        require_bytes(term.access);
        return true;
    }

    void require_bytes(const Access& access) {
        std::uint32_t& captured = premises_.captured[static_cast<std::size_t>(access.view)];
        captured = std::max(captured, access.offset + access.size);
    }

    /// The term with the shape's facts put in, which fixes the offsets behind an IPv4 header.
    TermId simplify(TermId id) {
        const Term term = terms_[id]; // A copy, since new terms move the old.
        if (term.kind == Term::Kind::load)
            return simplify_load(term.access, simplify(term.left));
        if (term.kind != Term::Kind::operation)
            return id;
        const TermId left = simplify(term.left);
        if (const auto mask = terms_.constant_operand(id, Operator::bit_and))
            if (const auto bits = known_bits(left, *mask))
                return *bits;
        return terms_.operation(term.op, left, simplify(term.right));
    }

    TermId simplify_load(Access access, TermId index) {
        if (terms_[index].kind == Term::Kind::constant &&
            terms_[index].value <= max_word - access.offset)
            access.offset += terms_[std::exchange(index, Terms::zero)].value;
        const TermId load = terms_.load(access, index);
        return known_bits(load, terms_[load].range.high).value_or(load);
    }

    /// A constant for these bits of the term, if a fact gives them.
    std::optional<TermId> known_bits(TermId id, std::uint32_t mask) {
        if (terms_[id].kind != Term::Kind::load || terms_[id].left != Terms::zero)
            return std::nullopt;
        for (std::size_t number = 0; number < shape_.facts.size(); ++number) {
            const Fact& fact = shape_.facts[number];
            if (fact.access != terms_[id].access || (mask & ~fact.mask) != 0)
                continue;
            premises_.facts.insert(number);
            require_bytes(fact.access);
            return terms_.constant(fact.value & mask);
        }
        return std::nullopt;
    }

    const Shape& shape_;
    const Diagrams& diagrams_;
    Terms& terms_;
    Forest& forest_;
    Premises premises_;
    std::map<DiagramId, TreeId> trees_ = {{Diagrams::never, Forest::never},
                                          {Diagrams::always, Forest::always}};
};

} // namespace

std::vector<Shape> common_shapes(View view) {
    constexpr std::uint32_t tcp_header = 20;
    const Access ether_type{view, 2, 2 * ETH_ALEN};
    const Fact no_options{{view, 1, ETH_HLEN}, 0xff, 0x45};
    const Fact no_fragment{{view, 2, ETH_HLEN + 6}, 0x3fff, 0};
    return {{{{ether_type, 0xffff, ETH_P_IP}, no_options, no_fragment}, ETH_HLEN + 20 + tcp_header},
            {{{ether_type, 0xffff, ETH_P_IPV6}}, ETH_HLEN + 40 + tcp_header}};
}

void Premises::add(const Premises& other) {
    captured = {std::max(captured[0], other.captured[0]), std::max(captured[1], other.captured[1])};
    facts.insert(other.facts.begin(), other.facts.end());
    properties.insert(other.properties.begin(), other.properties.end());
    for (const auto& [load, values] : other.rare)
        rare[load].insert(values.begin(), values.end());
}

std::size_t Premises::rare_values() const {
    std::size_t count = 0;
    for (const auto& entry : rare)
        count += entry.second.size();
    return count;
}

std::optional<Restriction> restrict_to(const Shape& shape, DiagramId diagram,
                                       const Diagrams& diagrams, Forest& forest) {
    try {
        return Restrictor(shape, diagrams, forest).run(diagram);
    } catch (const TooComplex&) {
        return std::nullopt;
    }
}

} // namespace weir::filters
