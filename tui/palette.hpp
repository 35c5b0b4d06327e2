#pragma once

#include <array>

#include "tui/role.hpp"

namespace weir::tui {

/// How ncurses is to show a role.
struct Ink {
    unsigned attributes = 0;
    short pair = 0;
};

using Palette = std::array<Ink, role_count>;

/// The best that the open terminal can do: 256 colours, 8, or, as under NO_COLOR, none.
Palette make_palette();

} // namespace weir::tui
