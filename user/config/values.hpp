// Words as values. Each function throws UsageError, saying what it expected.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "user/common/address.hpp"
#include "user/common/time.hpp"
#include "user/config/lexer.hpp"

namespace weir::config {

inline constexpr std::size_t max_name_length = 128;

std::uint64_t to_number(std::string_view word, std::uint64_t least, std::uint64_t most);
std::uint64_t to_size(std::string_view word);
Duration to_duration(std::string_view word);

/// A name that can stand in any output; `what` is "a label" or the like.
std::string to_name(std::string_view word, std::string_view what);

struct Quantity {
    double number = 0;
    std::string_view unit;
};

/// Splits "1.5 GiB" or "10Mbit/s".
Quantity to_quantity(std::string_view text);

/// The words that follow a keyword, taken from the left.
class Arguments {
public:
    /// `usage` is the directive's form, for messages; it must outlive this.
    Arguments(std::span<const Word> words, std::string_view usage) : words_(words), usage_(usage) {}

    [[nodiscard]] bool empty() const { return words_.empty(); }
    /// What was passed over or is left, joined by spaces.
    [[nodiscard]] std::string unused() const;

    const std::string& word();
    /// The next word in quotes. As in Ourmon, bare words before it are passed over.
    const std::string& quoted();
    /// All that is left, so that a unit may stand apart from its number.
    std::string rest();
    std::uint64_t number(std::uint64_t least, std::uint64_t most);
    /// "A/LEN", "A MASK" or one address.
    Network network();

private:
    std::span<const Word> words_;
    std::string_view usage_;
    std::string passed_over_;
};

} // namespace weir::config
