// Terms: the values that rules test, as expressions over the frame. Equal terms have one number.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "filters/program.hpp"

namespace weir::filters {

using TermId = std::uint32_t;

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
    std::uint32_t size = 1; ///< Terms in its tree, counting repeats.
    bool fallible = false;  ///< Whether it can be absent.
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

private:
    using Key = std::tuple<Term::Kind, Operator, View, std::uint8_t, std::uint32_t, std::uint32_t,
                           TermId, TermId>;

    TermId intern(const Term& term);

    std::vector<Term> terms_;
    std::map<Key, TermId> ids_;
};

} // namespace weir::filters
