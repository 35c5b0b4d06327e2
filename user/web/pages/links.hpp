// Where the pages of hours, days and hosts are.
#pragma once

#include "user/history/summaries.hpp"
#include "user/web/pages/html.hpp"

namespace weir::web {

using Slots = std::map<history::Interval, history::IntervalOverview>;

std::string slot_file(history::Interval slot);
std::string slot_title(history::Interval slot);
/// The hour that holds `time` if that has a page, or else its day.
std::optional<history::Interval> slot_at(const Slots& slots, std::int64_t time);
/// Leads there, if there is such a page. `format` is strftime's.
Html time_link(const Slots& slots, std::int64_t time, const char* format = "%a %e %H:%M");

// A week may have a million hosts, so those whose addresses end in the same byte share a page.
// A link to a host can then be made from its address alone, by weir.js too.
inline constexpr std::size_t host_files = 256;
inline std::size_t host_file_of(const Address& host) {
    return host.bytes[host.size() - 1];
}
std::string host_file(std::size_t number);

/// The text, with each address in it a link to that host.
Html with_host_links(std::string_view text);

} // namespace weir::web
