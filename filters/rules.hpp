// What the filter compiler is asked to compile.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace weir::filters {

inline constexpr int ethernet_link_type = 1;

/// How expressions are to be read.
struct Dialect {
    int link_type = ethernet_link_type; ///< A DLT_ value. Only Ethernet frames have tag_bytes.
    bool literal = false;               ///< No seeing through VLAN tags.
    /// For `ip broadcast`, in host order. Without one, only 0.0.0.0 and 255.255.255.255 match.
    std::optional<std::uint32_t> netmask;
};

struct Rules {
    std::string selector;                       ///< Only its matches count. Empty selects all.
    std::vector<std::vector<std::string>> sets; ///< The expression of each line of each set.
    std::vector<std::string> marks;             ///< Up to 64: a match sets that bit. Empty: unused.

    bool operator==(const Rules&) const = default;
};

/// An expression that cannot be compiled; what() gives the cause, without the expression.
class ExpressionError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// An expression names a host, and no name server answered. The expression may well be right.
class LookupError : public ExpressionError {
public:
    using ExpressionError::ExpressionError;
};

/// Warnings about a valid expression: it never matches, or it misses IPv6 (with a form that does
/// not). Throws ExpressionError for an invalid one.
std::vector<std::string> review(const std::string& expression, const Dialect& dialect = {});

/// Whether the expression looks at VLAN tags or link-layer offsets, and so sees tags as they are.
bool sees_tags(const std::string& expression);
/// Whether it asks about a tag other than a VLAN's, and so sees through VLAN tags only.
bool sees_other_tags(const std::string& expression);

bool is_valid(const std::string& expression);

/// Splits "LABEL=EXPR". An expression without a label, such as "len=60", is its own.
std::pair<std::string, std::string> split_label(const std::string& text);

} // namespace weir::filters
