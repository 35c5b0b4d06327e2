// Whether it is the network, a server or DNS: one line for each, above the table of services.
#include <algorithm>

#include <fmt/format.h>

#include "tui/views/services.hpp"
#include "user/model/trouble.hpp"

namespace weir::tui {
namespace {

enum class Cause { network, server, dns, reader };

/// A query has no handshake, so DNS's delays and failures cannot be split any further.
Cause cause_of(const Row& service, std::string_view trouble) {
    if (service.protocol() == IPPROTO_UDP)
        return Cause::dns;
    if (trouble == "slow-network" || trouble == "loss")
        return Cause::network;
    return trouble == "stalled" ? Cause::reader : Cause::server;
}

std::string network_figures(const Quality& tcp) {
    std::vector<std::string> figures;
    if (const double round_trip = tcp.round_trip(); round_trip > 0)
        figures.push_back("round trips take " + delay_text(round_trip));
    if (tcp.segments > 0)
        figures.push_back(plain(ratio_cell(tcp.lost(), tcp.segments).text) + " loss");
    return fmt::format("{}", fmt::join(figures, "; "));
}

std::string server_figures(const Quality& quality, std::string_view attempts) {
    std::vector<std::string> figures;
    if (!quality.response.empty())
        figures.push_back("answers take " + delay_text(quality.response.median()));
    if (quality.connections > 0)
        figures.push_back(fmt::format("{} of {} {} failed",
                                      grouped(quality.refused + quality.unanswered),
                                      grouped(quality.connections), attempts));
    return fmt::format("{}", fmt::join(figures, "; "));
}

struct Finding {
    Text heading, text;
};

/// The first service that has such a trouble, and how many do; or else `figures`.
Finding finding_on(const Report& report, Cause cause, const std::string& name,
                   const std::string& figures) {
    std::string sentence;
    std::size_t count = 0;
    for (const Row* service : troubled_services(report)) {
        const std::vector<std::string>& troubles = troubles_in(*service);
        const auto found = std::ranges::find(
            troubles, cause, [&](const std::string& each) { return cause_of(*service, each); });
        if (found != troubles.end() && count++ == 0)
            sentence = brief_sentence(*service, *found);
    }
    if (count > 0)
        return {{{"! " + name, Role::warning}},
                {{sentence}, {count > 1 ? fmt::format("  +{}", count - 1) : "", Role::warning}}};
    if (figures.empty())
        return {{{"· " + name, Role::faint}}, {{"nothing to measure", Role::faint}}};
    return {{{"● ", Role::good}, {name}}, {{"ok", Role::good}, {"  " + figures, Role::faint}}};
}

Finding failed_names_finding(const Report& report) {
    constexpr std::size_t most = 10; // More than a line holds.
    const std::span<const Row> rows = report.rows("failed_names");
    Text text;
    for (const Row& row : rows.first(std::min(rows.size(), most)))
        text += {{row.text("name")},
                 {fmt::format(" ({} {})  ", grouped(row.count("count")), row.text("cause")),
                  Role::faint}};
    return {{{"  Failed", Role::faint}}, text};
}

} // namespace

void draw_diagnosis(const ViewContext& context, Rect& area, bool failed_names) {
    constexpr int heading_width = 11;
    const Report& report = context.scene.report();
    const auto [tcp, dns] = report.quality.value_or(Qualities{});
    std::vector findings{
        finding_on(report, Cause::network, "Network", network_figures(tcp)),
        finding_on(report, Cause::server, "Servers", server_figures(tcp, "connections")),
        finding_on(report, Cause::dns, "DNS", server_figures(dns, "queries"))};
    if (failed_names && !report.rows("failed_names").empty())
        findings.push_back(failed_names_finding(report));
    // A reader that stalls is rare, so it has a line only while there is one.
    if (Finding readers = finding_on(report, Cause::reader, "Readers", "");
        readers.heading.front().role == Role::warning)
        findings.push_back(std::move(readers));

    Rect inside = draw_box(context.canvas, area.cut_top(static_cast<int>(findings.size()) + 2),
                           {{{"Diagnosis", Role::strong}}});
    for (const Finding& finding : findings) {
        Rect line = inside.cut_top(1);
        context.canvas.print(line.cut_left(heading_width), finding.heading);
        context.canvas.print(line, finding.text);
    }
}

} // namespace weir::tui
