#include "user/viewer/ticks.hpp"

namespace weir::viewer {

tui::Tick TickMaker::make(const Report& report, Time start, Duration length) {
    tui::Tick tick{start, std::max(length, Duration(1)), report.totals};
    std::vector<tui::LineName> names;
    for (const bool fixed : {false, true})
        for (const SetReport& set : fixed ? report.fixed : report.sets) {
            for (const LineReport& line : set.lines) {
                names.push_back({fixed, set.name, line.label});
                tick.lines.push_back(line.traffic);
            }
            names.push_back({fixed, set.name, ""});
            tick.lines.push_back(set.other);
        }

    if (!index_ || names != names_) {
        names_ = std::move(names);
        auto index = std::make_shared<tui::LineIndex>();
        for (std::size_t place = 0; place < names_.size(); ++place)
            index->emplace(names_[place], place);
        index_ = std::move(index);
    }
    tick.index = index_;
    return tick;
}

void absorb(tui::Tick& tick, const tui::Tick& earlier) {
    const double stretch = to_seconds(tick.length + earlier.length) / to_seconds(tick.length);
    tick.length += earlier.length;
    tick.totals.all += earlier.totals.all;
    tick.totals.outbound += earlier.totals.outbound;
    for (const auto& [name, place] : *tick.index) {
        Counter& line = tick.lines[place];
        if (const auto before = earlier.line(name))
            line += *before;
        else // A new line keeps the rate that it had in its part of the second.
            line = {static_cast<__u64>(static_cast<double>(line.packets) * stretch),
                    static_cast<__u64>(static_cast<double>(line.bytes) * stretch)};
    }
}

} // namespace weir::viewer
