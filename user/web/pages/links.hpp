// The hours, days and hosts that have pages, and the links to those.
#pragma once

#include "user/history/span.hpp"
#include "user/web/pages/html.hpp"

namespace weir::web {

/// An hour or a day of UTC, in Unix seconds.
struct Interval {
    std::int64_t length = 0;
    std::int64_t start = 0;

    [[nodiscard]] bool is_day() const { return length == day_seconds; }
    [[nodiscard]] std::int64_t end() const { return start + length; }
    [[nodiscard]] history::TimeRange range() const {
        return {Time(std::chrono::seconds(start)), Time(std::chrono::seconds(end()))};
    }
    auto operator<=>(const Interval&) const = default;
};

/// How far back the hours and the days have pages, in seconds.
inline constexpr std::int64_t hours_shown = 8 * day_seconds, days_shown = 400 * day_seconds;

/// Those that have pages: first the hours, then the days.
using Slots = std::map<Interval, history::Overview>;

std::string slot_file(Interval slot);
std::string slot_title(Interval slot);
/// Links to its hour, or else to its day, if that has a page. `format` is strftime's.
Html time_link(const Slots& slots, std::int64_t time, const char* format = "%a %e %H:%M");

// Hosts and networks whose addresses end in the same byte share a page. A link to one can then be
// made from its address alone, by weir.js too, and never leads to a missing file.
inline constexpr std::size_t host_files = 256;
inline std::size_t host_file_of(const Address& host) {
    return host.bytes[host.size() - 1];
}
std::string host_file(std::size_t number);

/// The text, with each address or network in it a link to its page.
Html with_host_links(std::string_view text);

} // namespace weir::web
