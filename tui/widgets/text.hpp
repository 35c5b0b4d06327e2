// Coloured text, and fitting it into columns.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "user/common/text.hpp"

namespace weir::tui {

/// Colours and attributes, named by what they mean.
enum class Role : std::uint8_t {
    text,
    strong,
    faint,
    border,
    accent, ///< The border of the panel that has the keys.
    key,
    selected,
    service,
    good,
    warning,
    alarm,
    brand_badge,
    warning_badge,
    alarm_badge,
    in_low,
    in,
    in_high,
    out_low,
    out,
    out_high,
    series, ///< The first of series_count.
};

inline constexpr std::size_t series_count = 8;
inline constexpr std::size_t role_count = static_cast<std::size_t>(Role::series) + series_count;

/// The colour of a set's line.
constexpr Role series_role(std::size_t line) {
    return static_cast<Role>(static_cast<std::size_t>(Role::series) + line % series_count);
}

struct Span {
    std::string text; ///< Any bytes: shape() makes them harmless.
    Role role = Role::text;
};

using Text = std::vector<Span>;

/// One column of the screen. A wide character is followed by a glyph whose point is 0.
struct Glyph {
    char32_t point = U' ';
    Role role = Role::text;

    bool operator==(const Glyph&) const = default;
};

using Glyphs = std::vector<Glyph>;

Text& operator+=(Text& text, const Text& more);

std::string plain(const Text& text);
Glyphs shape(const Text& text);
int width_of(const Text& text);

enum class Elide { end, middle };

/// At most `width` columns, with an ellipsis for what is left out.
Glyphs elide(Glyphs glyphs, int width, Elide where = Elide::end);

/// As elide(), for text that is not yet to be drawn. It loses its middle.
std::string shortened(const std::string& text, int width);

/// Lines of at most `width` columns, broken at spaces where that is possible.
std::vector<Glyphs> wrap(const Text& text, int width);

/// What stands for a character on a terminal that has only ASCII.
char ascii_for(char32_t point);

} // namespace weir::tui
