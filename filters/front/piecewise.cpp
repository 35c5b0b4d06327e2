#include "filters/front/piecewise.hpp"

#include <algorithm>
#include <cctype>
#include <span>

#include <fmt/format.h>

#include "filters/front/parse.hpp"
#include "filters/rules.hpp"

namespace weir::filters {
namespace {

using Words = std::span<const std::string_view>;
using Code = std::vector<sock_filter>;

/// The slowest kind, a list of port ranges, takes 5 ms at this length.
constexpr std::size_t most_whole_terms = 12;

bool is_direction(std::string_view word) {
    return is_one_of(word, {"src", "dst"});
}

/// The last word of the qualifiers before an id, as in `tcp dst port 80`.
bool ends_qualifiers(std::string_view word) {
    return is_direction(word) ||
           is_one_of(word, {"host", "net", "port", "portrange", "proto", "protochain", "gateway"});
}

/// These move the offsets of all that follows them, whatever the logic between.
bool shifts_offsets(std::string_view word) {
    return is_one_of(word, {"vlan", "mpls", "pppoes"});
}

/// `and` or `or`, but for the one in `src or dst port 80`.
bool is_connective(Words words, std::size_t at) {
    return is_one_of(words[at], {"and", "&&", "or", "||"}) &&
           !(at > 0 && is_direction(words[at - 1]));
}

bool is_long(Words words) {
    std::size_t terms = 1;
    for (std::size_t at = 0; at < words.size(); ++at)
        terms += is_connective(words, at) ? 1 : 0;
    return terms > most_whole_terms;
}

/// Up to the first connective outside parentheses.
Words first_operand(Words words) {
    std::size_t size = 0;
    for (int depth = 0; size < words.size() && (depth > 0 || !is_connective(words, size)); ++size)
        depth += static_cast<int>(words[size] == "(") - static_cast<int>(words[size] == ")");
    return words.first(size);
}

Words before_parenthesis(Words words) {
    return {words.begin(), std::ranges::find(words, "(")};
}

std::string text_of(Words words) {
    return words.empty() ? "" : std::string(words.front().begin(), words.back().end());
}

std::string qualifiers_of(Words operand) {
    Words head = before_parenthesis(operand);
    while (!head.empty() && !ends_qualifiers(head.back()))
        head = head.first(head.size() - 1);
    return text_of(head);
}

Code negated(Code code) {
    for (sock_filter& insn : code)
        if (BPF_CLASS(insn.code) == BPF_RET)
            insn.k = insn.k == 0 ? 1 : 0;
    return code;
}

/// Where `first` would return `verdict`, it goes on to `second`.
void chain(Code& first, bool verdict, const Code& second) {
    for (std::size_t pc = 0; pc < first.size(); ++pc)
        if (BPF_CLASS(first[pc].code) == BPF_RET && (first[pc].k != 0) == verdict)
            first[pc] = {BPF_JMP | BPF_JA, 0, 0, static_cast<__u32>(first.size() - pc - 1)};
    first.insert(first.end(), second.begin(), second.end());
}

class Splitter {
public:
    explicit Splitter(const CompileWhole& compile) : compile_(compile) {}

    /// `and` and `or` have one precedence. A bare id, as in `port 80 or 443`, takes `qualifiers`.
    Code expression(Words words, std::string qualifiers) {
        Words part = first_operand(words);
        Code code = operand(part, qualifiers);
        while (part.size() < words.size()) {
            const bool is_and = is_one_of(words[part.size()], {"and", "&&"});
            words = words.subspan(part.size() + 1);
            part = first_operand(words);
            chain(code, is_and, operand(part, qualifiers));
        }
        return code;
    }

private:
    Code operand(Words words, std::string& qualifiers) {
        if (words.empty())
            throw ExpressionError("an operand is missing");
        if (is_one_of(words.front(), {"not", "!"}))
            return negated(operand(words.subspan(1), qualifiers));

        const std::string own = qualifiers_of(words);
        const Words head = before_parenthesis(words);
        if (is_long(words) && words.back() == ")" && text_of(head) == own) {
            qualifiers = own.empty() ? qualifiers : own;
            return expression(words.subspan(head.size() + 1, words.size() - head.size() - 2),
                              qualifiers);
        }
        if (words.size() == 1 && std::isdigit(static_cast<unsigned char>(words[0][0])) != 0)
            return term(words, qualifiers);
        try {
            Code code = term(words, "");
            qualifiers = head.empty() ? qualifiers : own;
            return code;
        } catch (const ExpressionError&) { // Only libpcap can tell a name from a keyword.
            if (qualifiers.empty() || !own.empty())
                throw;
            return term(words, qualifiers);
        }
    }

    Code term(Words words, const std::string& qualifiers) {
        if (is_slow_to_compile(shifts_))
            throw ExpressionError("too many shifts to repeat for each term");
        Code code = compile_(fmt::format("{}{} {}", shifts_, qualifiers, text_of(words)));
        // Later terms need the same shift of offsets, so they get this prefix. It is always true.
        if (std::ranges::any_of(words, shifts_offsets))
            shifts_ += fmt::format("(len >= 0 or {}) and ", text_of(words));
        return code;
    }

    const CompileWhole& compile_;
    std::string shifts_;
};

} // namespace

bool is_slow_to_compile(std::string_view expression) {
    return is_long(tokenize(expression));
}

std::optional<Code> compile_piecewise(std::string_view expression, const CompileWhole& compile) {
    const auto words = tokenize(expression);
    // A tunnel's offsets are found as the program runs, and kept in its memory.
    if (std::ranges::count(words, "geneve") + std::ranges::count(words, "vxlan") > 0)
        return std::nullopt;
    try {
        return Splitter(compile).expression(words, "");
    } catch (const ExpressionError&) {
        return std::nullopt;
    }
}

} // namespace weir::filters
