#pragma once

#include "tui/views/page.hpp"

namespace weir::tui {

/// The link's rate over time: incoming above the middle, and outgoing below it.
void draw_traffic_graph(const ViewContext& context, Rect area);

/// A line of a filter-set, or its "other", with the colour that it has everywhere.
struct SetLine {
    LineName name;
    std::string label, expression;
    Counter traffic{};
    Role role = Role::text;
};

struct ShownSet {
    std::string name;
    Measure measure = Measure::bits;
    std::vector<SetLine> lines;
};

/// One graph for a set, with a line for each label; `front` is drawn over the rest.
void draw_set_graph(const ViewContext& context, Rect area, const ShownSet& set,
                    const std::optional<LineName>& front);

} // namespace weir::tui
