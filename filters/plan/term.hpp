// Terms: the values that rules test, as expressions over the frame. Equal terms have one number.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "filters/front/program.hpp"

namespace weir::filters {

using TermId = std::uint32_t;

/// A rule that builds a larger term is better run as it is, with each part worked out once.
inline constexpr std::uint32_t max_term_size = 40;

/// A term is *absent* from a frame if it reads past the captured bytes or divides by zero.
struct Term {
    enum class Kind : std::uint8_t {
        constant,  ///< `value`
        load,      ///< The bytes at `access`, further on by the term `left`.
        operation, ///< left `op` right
        property,  ///< Property number `value`.
        matched,   ///< The sum that Effect::matched keeps.
    };

    Kind kind = Kind::constant;
    Operator op = Operator::assign;
    Access access;
    std::uint32_t value = 0;
    TermId left = 0;
    TermId right = 0;

    // These follow from the fields above.
    Range range;
    std::uint32_t size = 1;       ///< Terms in its tree, counting repeats.
    bool fallible = false;        ///< Whether it can be absent.
    std::optional<TermId> anchor; ///< A load that is absent exactly when this term is.
    std::uint64_t rank = std::numeric_limits<std::uint64_t>::max();
};

class Terms {
public:
    /// The constant 0, which is also the index of a load at a fixed offset.
    static constexpr TermId zero = 0;

    Terms() { constant(0); }

    const Term& operator[](TermId id) const { return terms_[id]; }

    TermId constant(std::uint32_t value);
    TermId property(Property property);
    TermId matched();
    TermId load(Access access, TermId index);
    TermId operation(Operator op, TermId left, TermId right);

    /// The constant, if the term is "something `op` constant".
    [[nodiscard]] std::optional<std::uint32_t> constant_operand(TermId id, Operator op) const;

    /// Whether working out `whole` works out `part`.
    [[nodiscard]] bool contains(TermId whole, TermId part) const;

    /// Whether a frame that lacks `first` is sure to lack `second`.
    [[nodiscard]] bool absence_implies(TermId first, TermId second) const;

    /// The order of tests: that of the bytes in a packet, so that headers come before what they
    /// announce, and the terms that a short frame lacks come together.
    [[nodiscard]] bool precedes(TermId first, TermId second) const {
        return std::pair(terms_[first].rank, first) < std::pair(terms_[second].rank, second);
    }

private:
    using Key = std::tuple<Term::Kind, Operator, View, std::uint8_t, std::uint32_t, std::uint32_t,
                           TermId, TermId>;

    TermId intern(const Term& term);

    std::vector<Term> terms_;
    std::map<Key, TermId> ids_;
};

} // namespace weir::filters
