// Warnings about expressions that are valid, but unlikely to do what their author meant.
#include <algorithm>
#include <span>

#include <fmt/format.h>

#include "filters/emit/emit.hpp"
#include "filters/front/parse.hpp"
#include "filters/plan/lift.hpp"

namespace weir::filters {
namespace {

using Tokens = std::span<const std::string_view>;

/// A protocol whose header libpcap can index only over IPv4.
struct Transport {
    std::string_view name;
    int number;
};
constexpr Transport transports[] = {{"tcp", 6}, {"udp", 17}, {"sctp", 132}};

/// libpcap's optimiser finds some contradictions, and a diagram those between ranges.
/// Throws ExpressionError if the kernel could not run the program.
bool can_match(const Program& program) {
    Terms terms;
    Diagrams diagrams(terms);
    const auto diagram = lift(program, diagrams);
    if (!diagram)
        emit_pieces(make_plan({.selector = program}, Strategy::plain), {});
    return diagram != Diagrams::never;
}

bool can_match_ipv6(const std::string& expression, const Dialect& dialect) {
    try {
        return can_match(parse(fmt::format("({}) and ip6", expression), dialect));
    } catch (const ExpressionError&) {
        return false; // Past the limits, or a link type without IPv6.
    }
}

std::string_view between(const char* begin, const char* end) {
    return {begin, static_cast<std::size_t>(end - begin)};
}

const char* end_of(std::string_view token) {
    return token.data() + token.size();
}

/// Drops the parentheses that belong to the logic around a relation.
Tokens trim_parentheses(Tokens tokens) {
    auto open = std::count(tokens.begin(), tokens.end(), "(") -
                std::count(tokens.begin(), tokens.end(), ")");
    for (; open > 0; --open)
        tokens = tokens.subspan(1);
    return tokens.first(tokens.size() - static_cast<std::size_t>(-open));
}

bool indexes(Tokens relation, std::size_t at, const Transport& transport) {
    return relation[at] == transport.name && at + 2 < relation.size() && relation[at + 1] == "[";
}

/// Whether the index that starts here is one word, and so needs no parentheses.
bool is_single_word(Tokens index) {
    return index.size() > 1 && (index[1] == "]" || index[1] == ":");
}

/// The relation with every `tcp[I]` as `ip6[40 + I]`; empty if it has none.
std::string behind_ipv6_header(Tokens relation, const Transport& transport) {
    std::string text;
    const char* copied = relation.front().data();
    std::vector<bool> parenthesis_open; // One for each open bracket.
    for (std::size_t i = 0; i < relation.size(); ++i) {
        const std::string_view token = relation[i];
        if (indexes(relation, i, transport)) {
            parenthesis_open.push_back(!is_single_word(relation.subspan(i + 2)));
            text += between(copied, token.data());
            text += parenthesis_open.back() ? "ip6[40 + (" : "ip6[40 + ";
            copied = end_of(relation[++i]);
        } else if (token == "[") {
            parenthesis_open.push_back(false);
        } else if ((token == ":" || token == "]") && !parenthesis_open.empty()) {
            if (parenthesis_open.back()) {
                text.append(between(copied, token.data())).append(")");
                copied = token.data();
            }
            parenthesis_open.back() = false;
            if (token == "]")
                parenthesis_open.pop_back();
        }
    }
    return text.empty() ? text : text.append(between(copied, end_of(relation.back())));
}

/// The expression with an IPv6 twin beside each relation that indexes the transport's header.
std::string with_ipv6_twins(std::string_view expression, const Transport& transport) {
    const auto tokens = tokenize(expression);
    std::string text;
    const char* copied = expression.data();
    for (auto first = tokens.begin(); first != tokens.end();) {
        const auto last = std::find_if(first, tokens.end(), is_logical);
        const Tokens relation = trim_parentheses({first, last});
        first = last == tokens.end() ? last : last + 1;
        const std::string twin = relation.empty() ? "" : behind_ipv6_header(relation, transport);
        if (twin.empty())
            continue;
        const auto original = between(relation.front().data(), end_of(relation.back()));
        const auto both =
            fmt::format("{} or (ip6[6] = {} and {})", original, transport.number, twin);
        text += between(copied, original.data());
        text += relation.size() == tokens.size() ? both : "(" + both + ")";
        copied = end_of(original);
    }
    return text.append(between(copied, end_of(expression)));
}

} // namespace

std::vector<std::string> review(const std::string& expression, const Dialect& dialect) {
    if (!can_match(parse(expression, dialect)))
        return {"the expression can never match, so it counts nothing"};

    const auto tokens = tokenize(expression);
    if (std::find(tokens.begin(), tokens.end(), "ip6") != tokens.end())
        return {}; // Its author has thought of IPv6.
    std::string twinned = expression;
    std::string_view culprit;
    for (const Transport& transport : transports)
        if (std::string more = with_ipv6_twins(twinned, transport); more != twinned) {
            twinned = std::move(more);
            culprit = transport.name;
        }
    if (culprit.empty() || !can_match_ipv6(twinned, dialect))
        return {};
    return {
        fmt::format("{}[...] cannot match IPv6; for both families, write: {}", culprit, twinned)};
}

} // namespace weir::filters
