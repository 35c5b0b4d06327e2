#pragma once

#include "tui/feed.hpp"

namespace weir::viewer {

/// Turns reports into the points of graphs.
class TickMaker {
public:
    tui::Tick make(const Report& report, Time start, Duration length);

private:
    std::vector<tui::LineName> names_;
    std::shared_ptr<const tui::LineIndex> index_;
};

/// Adds an earlier part of the same second.
void absorb(tui::Tick& tick, const tui::Tick& earlier);

} // namespace weir::viewer
