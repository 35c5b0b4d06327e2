#include "filters/term.hpp"

namespace weir::filters {

TermId Terms::intern(const Term& term) {
    const Key key{term.kind,          term.op,    term.access.view, term.access.size,
                  term.access.offset, term.value, term.left,        term.right};
    const auto [found, added] = ids_.try_emplace(key, static_cast<TermId>(terms_.size()));
    if (added)
        terms_.push_back(term);
    return found->second;
}

TermId Terms::constant(std::uint32_t value) {
    return intern({.kind = Term::Kind::constant, .value = value, .range = Range::exactly(value)});
}

TermId Terms::property(Property property) {
    return intern({.kind = Term::Kind::property, .value = static_cast<std::uint32_t>(property)});
}

TermId Terms::matched() {
    return intern({.kind = Term::Kind::matched});
}

TermId Terms::load(Access access, TermId index) {
    return intern({.kind = Term::Kind::load,
                   .access = access,
                   .left = index,
                   .range = Range::of_bytes(access.size),
                   .size = terms_[index].size + 1,
                   .fallible = true});
}

TermId Terms::operation(Operator op, TermId left, TermId right) {
    if (op == Operator::assign)
        return right;
    const Term& a = terms_[left];
    const Term& b = terms_[right];
    const bool may_divide_by_zero = divides(op) && b.range.low == 0;
    if (a.kind == Term::Kind::constant && b.kind == Term::Kind::constant && !may_divide_by_zero)
        return constant(calculate(op, a.value, b.value));
    return intern({.kind = Term::Kind::operation,
                   .op = op,
                   .left = left,
                   .right = right,
                   .range = calculate(op, a.range, b.range),
                   .size = a.size + b.size + 1,
                   .fallible = a.fallible || b.fallible || may_divide_by_zero});
}

} // namespace weir::filters
