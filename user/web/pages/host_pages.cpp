// Any stored host: when it was active, how much, with whom, and its incidents.
#include <algorithm>
#include <cmath>

#include "user/common/text.hpp"
#include "user/lists/catalogue.hpp"
#include "user/web/pages/pages.hpp"

namespace weir::web {
namespace {

constexpr std::size_t incidents_shown = 10, busiest_shown = 20;

constexpr const char* search =
    R"(<form class="search" hidden><input name="host" )"
    R"(aria-label="An address" placeholder="An IPv4 or IPv6 address" required><button>Look up</button></form>)";

std::string amount(Counter traffic) {
    return fmt::format("{} in {} packet{}", byte_size(traffic.bytes), grouped(traffic.packets),
                       traffic.packets == 1 ? "" : "s");
}

/// Once on a page, for all its graphs.
Html day_marks(const Steps& hours) {
    Html marks;
    const auto percent = [&](std::size_t step) {
        return 100 * static_cast<double>(step) / static_cast<double>(hours.count);
    };
    for (std::size_t step = 0; step < hours.count; ++step) {
        const bool is_midnight = hours.at(step) % day_seconds == 0;
        const bool has_room = is_midnight
                                  ? percent(hours.count - step) > 14
                                  : hours.count <= 24 && hours.at(step) % (6 * hour_seconds) == 0 &&
                                        step + 2 < hours.count;
        if (is_midnight || has_room)
            marks += html(
                R"(<line x1="{0:.1f}%" x2="{0:.1f}%" y2="100%"/><text x="{0:.1f}%" y="100%" dx="3" dy="-2">{1}</text>)",
                percent(step),
                has_room ? utc_text(hours.at(step), is_midnight ? "%a %e" : "%H:00") : "");
    }
    return html(R"(<svg class="shared"><g id="days">{}</g></svg>)", marks);
}

Html activity(const PageData& data, const Steps& hours, const HostRecord& host) {
    constexpr double height = 20;
    if (host.hours.empty())
        return {};
    const HostRecord::Hour busiest = std::ranges::max(host.hours, {}, &HostRecord::Hour::bytes);
    std::string bars;
    for (const auto& [step, bytes] : host.hours)
        bars +=
            fmt::format("M{} 0v-{}", step,
                        std::ceil(height * static_cast<double>(bytes) /
                                  static_cast<double>(std::max<std::uint64_t>(busiest.bytes, 1))));
    return html(
        R"(<svg class="activity"><use href="#days"/><svg viewBox="-.5 -20 {} 20" height="40" )"
        R"(preserveAspectRatio="none"><path d="{}"/></svg></svg><p>Active in {} hour{}. The busiest was {}, with {}.</p>)",
        hours.count, Html{bars}, host.hours.size(), host.hours.size() == 1 ? "" : "s",
        time_link(data.slots, hours.at(busiest.step)), byte_size(busiest.bytes));
}

Html traffic_text(const PageData& data, const HostRecord& host) {
    if (host.last == 0)
        return html("<p>Its own totals were too small to be kept.</p>");
    return html("<p>Sent {} and received {}{}, between {} and {}.</p>", amount(host.sent),
                amount(host.received),
                host.error > 0 ? fmt::format(", and at most {} more", byte_size(host.error)) : "",
                time_link(data.slots, host.first), utc_text(host.last, "%a %e %H:%M"));
}

Html peer_list(const HostRecord& host) {
    Html items;
    for (const auto& [address, sent, received] : host.peers)
        items += html("<tr><td>{}<td>{}<td>{}", with_host_links(address.text()),
                      byte_size(sent.bytes), byte_size(received.bytes));
    if (host.peers.empty())
        return {};
    return html(R"(<table class="peers"><tr><th>With<th>Sent<th>Received{}</table>{})", items,
                cut_note(host.peers.size(), host.peer_count, "at least "));
}

Html incident_list(const PageData& data, const Address& host,
                   std::span<const HostIncident> incidents) {
    std::vector<LogEntry> own;
    std::size_t count = 0;
    for (const auto& [suspect, entry] : incidents)
        if (suspect.contains(host) && ++count <= incidents_shown)
            own.push_back(*entry);
    return own.empty() ? Html{} : log_table(data, own, "") += cut_note(own.size(), count);
}

} // namespace

Html host_index_page(const PageData& data) {
    std::vector<Bar> bars;
    const history::Interval today =
        history::interval_of({data.latest.start, data.latest.length}, day_seconds);
    const history::Topic topic = history::topic_of(*lists::find("hosts"));
    for (const auto& [name, sum] : data.sums.sums(today, topic, busiest_shown))
        bars.push_back({with_host_links(name), static_cast<double>(sum.traffic.bytes),
                        byte_size(sum.traffic.bytes)});
    Html files;
    for (std::size_t number = 0; number < host_files; ++number)
        files += html(R"(<a href="{}">{}</a>)", host_file(number), number);
    return html(
        "{}<div class=\"cards\">{}{}</div>", Html{search},
        card("The busiest today",
             histogram(bars) += cut_note(bars.size(), data.sums.count(today, topic), "at least ")),
        card("All, by the last byte of the address", html("<p class=\"bytes\">{}</p>", files)));
}

Html host_page(const PageData& data, const Steps& hours, const HostFile& file,
               std::span<const HostIncident> incidents) {
    std::vector<HostIncident> relevant;
    std::ranges::copy_if(incidents, std::back_inserter(relevant),
                         [&](const HostIncident& incident) {
                             return !incident.suspect.is_host() ||
                                    std::ranges::binary_search(file.hosts, incident.suspect.address,
                                                               {}, &HostRecord::address);
                         });
    Html cards;
    for (const HostRecord& host : file.hosts)
        cards +=
            html("<article class=\"card host\" id=\"{0}\"><h3>{0}</h3>{1}{2}{3}{4}</article>\n",
                 host.address.text(), traffic_text(data, host), activity(data, hours, host),
                 peer_list(host), incident_list(data, host.address, relevant));
    const std::string reason = file.is_cut
                                   ? fmt::format("is not among the {} busiest whose addresses end "
                                                 "in this byte; ask weir dump --sum --host",
                                                 grouped(HostFile::most_hosts))
                                   : "is not in the history, or came after this page was drawn";
    return html(
        R"({}{}<p class="remark missing"><span>A host that is not on this page</span> {}.</p>{})",
        Html{search}, day_marks(hours), reason, cards);
}

} // namespace weir::web
