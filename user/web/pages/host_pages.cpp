// A host or a network: its incidents, and for each day when it was active, with whom, and how.
#include <algorithm>
#include <cmath>

#include "user/common/text.hpp"
#include "user/web/pages/pages.hpp"

namespace weir::web {
namespace {

constexpr std::size_t services_shown = 5;

constexpr const char* search =
    R"(<form class="search" hidden><input name="host" aria-label="An address or a network" )"
    R"(placeholder="192.0.2.7 or 192.0.2.0/24" required><button>Look up</button></form>)";

/// Once on a page, for all its graphs.
constexpr const char* hour_marks =
    R"(<svg class="shared"><g id="hours"><text y="100%">00:00</text><text x="25%" y="100%">06:00</text>)"
    R"(<text x="50%" y="100%">12:00</text><text x="75%" y="100%">18:00</text>)"
    R"(<line x2="100%" y1="40" y2="40"/></g></svg>)";

std::string amount(Counter traffic) {
    return fmt::format("{} in {} packet{}", byte_size(traffic.bytes), grouped(traffic.packets),
                       traffic.packets == 1 ? "" : "s");
}

Html activity(const PageData& data, Interval day, const HostDay& host) {
    constexpr double height = 20;
    const auto busiest = std::ranges::max_element(host.hours);
    if (*busiest == 0)
        return {};
    std::string bars;
    for (std::size_t hour = 0; hour < host.hours.size(); ++hour)
        if (const auto bytes = static_cast<double>(host.hours[hour]); bytes > 0)
            bars += fmt::format("M{} 0v-{}", hour,
                                std::ceil(height * bytes / static_cast<double>(*busiest)));
    return html(
        R"(<svg class="activity"><use href="#hours"/><svg viewBox="-.5 -20 24 20" height="40" )"
        R"(preserveAspectRatio="none"><path d="{}"/></svg></svg><p>The busiest hour was {}, with {}.</p>)",
        Html{bars},
        time_link(data.slots, day.start + (busiest - host.hours.begin()) * hour_seconds, "%H:%M"),
        byte_size(*busiest));
}

Html exchange_table(std::string_view heading, const std::vector<std::pair<Html, Exchange>>& busiest,
                    std::uint64_t count) {
    Html rows;
    for (const auto& [name, traffic] : busiest)
        rows += html("<tr><td>{}<td>{}<td>{}", name, byte_size(traffic.sent.bytes),
                     byte_size(traffic.received.bytes));
    return busiest.empty()
               ? Html{}
               : html(
                     R"(<div><table class="peers"><tr><th>{}<th>Sent<th>Received{}</table>{}</div>)",
                     heading, rows, cut_note(busiest.size(), count, "at least "));
}

} // namespace

Html host_index_page(const PageData& data) {
    Html files;
    for (std::size_t number = 0; number < host_files; ++number)
        files += html(R"(<a href="{}">{}</a>)", host_file(number), number);
    return html(
        "{}<div class=\"cards\">{}{}</div>", Html{search}, busiest_hosts_today(data),
        card("All, by the last byte of the address", html("<p class=\"bytes\">{}</p>", files)));
}

Html host_day(const PageData& data, const Network& name, Interval day, const HostDay& host) {
    std::vector<std::pair<Html, Exchange>> peers, services;
    for (const auto& [peer, traffic] : host.peers)
        peers.emplace_back(with_host_links(peer.text()), traffic);
    for (const auto& [service, traffic] : host.services)
        services.emplace_back(html("{}", service), traffic);
    std::ranges::stable_sort(services, std::greater{},
                             [](auto& row) { return row.second.bytes(); });
    services.resize(std::min(services.size(), services_shown));
    return html(
        R"(<section><div><h4><a href="{}">{}</a></h4><p>Sent {} and received {}{}.</p>{}</div>{}{}</section>)",
        slot_file(day), slot_title(day), amount(host.traffic.sent), amount(host.traffic.received),
        host.error > 0 ? fmt::format(", and at most {} more", byte_size(host.error)) : "",
        activity(data, day, host),
        exchange_table(name.is_host() ? "With" : "Host", peers, host.peer_count),
        exchange_table("Service", services, host.services.size()));
}

Html host_page(const std::map<Network, Html>& hosts) {
    Html cards;
    for (const auto& [host, body] : hosts)
        cards += html("<article class=\"card host\" id=\"{0}\"><h3>{0}</h3>{1}</article>\n",
                      host.short_text(), body);
    return html(
        R"({}{}<p class="remark missing"><span>Any other host</span> has no page, or )"
        R"(came after this one was drawn.</p>{}<p class="remark">A day is shown for home hosts, suspects )"
        R"(and its {} busiest other hosts. For any host or network, ask weir dump --sum --host.</p>)",
        Html{search}, Html{hour_marks}, cards, grouped(most_other_hosts));
}

} // namespace weir::web
