// Graphs as inline SVG with their text in HTML, so that they fit any width and stay legible.
#pragma once

#include <cstdint>
#include <string_view>

#include "user/web/baselines/baseline.hpp"
#include "user/web/pages/links.hpp"

namespace weir::web {

struct ChartSpan {
    std::string_view name;
    std::int64_t step = 0;
    std::size_t steps = 0;
    std::int64_t tick = 0; ///< Between labels of the time axis; 0 for every second month.
    const char* tick_format = nullptr;

    [[nodiscard]] constexpr std::int64_t seconds() const {
        return step * static_cast<std::int64_t>(steps);
    }
    /// The steps up to the one that is under way at `end`.
    [[nodiscard]] Steps ending_at(std::int64_t end) const {
        return {(end + step - 1) / step * step - seconds(), step, steps};
    }
};

inline constexpr ChartSpan minutes_span{"5 minutes", 1, 300, 60, "%H:%M"};
inline constexpr ChartSpan hour_span{"hour", 30, 120, 900, "%H:%M"};
inline constexpr ChartSpan day_span{"day", 300, 288, 4 * 3600, "%H:%M"};
inline constexpr ChartSpan week_span{"week", 1800, 336, 86400, "%a %e"};
inline constexpr ChartSpan month_span{"month", 7200, 372, 7 * 86400, "%b %e"};
inline constexpr ChartSpan year_span{"year", 86400, 365, 0, "%b"};

/// The graph over the span that ends at `end`, with its legend. Each part of it leads to its hour
/// or day.
Html chart(const Baselines& baselines, const Slots& slots, const Graph& graph,
           const ChartSpan& span, std::int64_t end);

/// The greatest known value, or 0.
double series_peak(const Series& series);

std::string_view shown_label(const Graph& graph, const GraphLine& line);

} // namespace weir::web
