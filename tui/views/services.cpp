// The table of services. The figure that is to blame for a trouble has the trouble's colour.
#include "tui/views/services.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tui/views/views.hpp"
#include "user/common/services.hpp"
#include "user/model/trouble.hpp"

namespace weir::tui {
namespace {

bool is_dns(const Row& service) {
    return service.protocol() == IPPROTO_UDP;
}

/// "12 ms (p95 30 ms)"
std::string spread_text(const Delays& delays) {
    const std::string median = delay_text(delays.median());
    const std::string most = delay_text(delays.quantile(0.95));
    return most == median ? median : fmt::format("{}\u00a0(p95\u00a0{})", median, most);
}

Cell trouble_cell(const std::vector<std::string>& troubles) {
    if (troubles.empty())
        return {.text = {{"ok", Role::good}}, .value = 1};
    const std::string more = troubles.size() > 1 ? fmt::format(" +{}", troubles.size() - 1) : "";
    return {.text = {{troubles.front() + more, Role::warning}}};
}

/// The site if it is known, and else the server.
Cell service_cell(const Scene& scene, const Row& service, const Endpoint& server) {
    Cell cell = address_cell(server.address, scene.endpoint(service, server));
    if (const std::string& site = service.text("name"); !site.empty()) {
        cell.text.front().text = site;
        cell.value = 0;
        cell.order = site;
    }
    cell.order += {static_cast<char>(server.port >> 8), static_cast<char>(server.port)};
    return cell;
}

const std::vector<TableColumn>& service_columns() {
    using enum TableColumn::Kind;
    static const std::vector<TableColumn> columns{
        {"State", name},         {"Service", name},
        {"Address", name, 0, 4}, {"Tries", number, 0, 1},
        {"Failed", number},      {"Network", number},
        {"Server", number},      {"p95", number, 0, 2},
        {"Loss", number},        {"Segments", number, 0, 5},
        {"Why", prose, 30, 3}};
    return columns;
}

TableRow service_row(const Scene& scene, const Row& service) {
    const Endpoint server = {service.host(), static_cast<std::uint16_t>(service.count("port"))};
    const Quality quality = quality_of(service);
    const std::vector<std::string>& troubles = troubles_in(service);
    const auto blamed = [&](std::string_view trouble, Role otherwise = Role::text) {
        return std::ranges::count(troubles, trouble) > 0 ? Role::warning : otherwise;
    };
    const std::string address = server.address.text();
    const std::string& site = service.text("name");
    const std::string protocol = protocol_name(service.protocol());

    TableRow row{
        .id = fmt::format("{} {} {} {}", protocol, address, server.port, site),
        .cells = {trouble_cell(troubles), service_cell(scene, service, server),
                  address_cell(server.address,
                               {{site.empty() ? "" : scene.host(server.address), Role::faint}}),
                  count_cell(quality.connections),
                  ratio_cell(quality.refused + quality.unanswered, quality.connections,
                             blamed("refused", blamed("unanswered"))),
                  delay_cell(quality.round_trip(), blamed("slow-network")),
                  delay_cell(quality.response.median(), blamed("slow-server")),
                  delay_cell(quality.response.quantile(0.95), Role::faint),
                  ratio_cell(quality.lost(), quality.segments, blamed("loss")),
                  count_cell(quality.segments, Role::faint),
                  text_cell(troubles.empty() ? "" : brief_sentence(service, troubles.front()))},
        .subject = {.name = fmt::format("{} {} port {}", protocol, address, server.port),
                    .host = server.address,
                    .expression =
                        fmt::format("host {} and {} port {}", address, protocol, server.port)},
        .hosts = {Network::of(server.address)},
        .ports = {server.port},
        .site = site};

    const auto& sentences = service.get<std::vector<std::string>>("why");
    for (std::size_t i = 0; i < std::min(troubles.size(), sentences.size()); ++i)
        row.remarks.push_back({{troubles[i] + "  ", Role::warning}, {sentences[i]}});
    row.detail = {{service.endpoint_text(server) + "  ", Role::strong},
                  {site.empty() || !troubles.empty() ? "" : site + "  ", Role::service}};
    row.detail += figures_text(service);
    return row;
}

} // namespace

Table service_table(const Scene& scene) {
    const Report& report = scene.report();
    const Ranking* ranking = report.list("services");
    Table table{.title = "Services",
                .columns = service_columns(),
                .count = ranking != nullptr ? ranking->count : 0,
                .if_empty = text_if_empty(report, "services")};
    for (const Row& service : report.rows("services"))
        table.rows.push_back(service_row(scene, service));
    if (const double share = report.quality ? report.quality->sampled() : 1; share < 1)
        table.footer = {
            {fmt::format(" estimated from a sample of {} ", ratio_text(share)), Role::warning}};
    return table;
}

const std::vector<std::string>& troubles_in(const Row& service) {
    return service.get<std::vector<std::string>>("trouble");
}

std::vector<const Row*> troubled_services(const Report& report) {
    std::vector<const Row*> troubled;
    for (const Row& service : report.rows("services"))
        if (!troubles_in(service).empty())
            troubled.push_back(&service);
    return troubled;
}

std::string brief_sentence(const Row& service, std::string_view trouble) {
    constexpr int longest_label = 24; // Most sentences then fit in 80 columns.
    const std::string label = shortened(service_label(service), longest_label);
    return explain(trouble, label, service.protocol(), quality_of(service));
}

Text figures_text(const Row& service) {
    const Quality quality = quality_of(service);
    Text text;
    const auto add = [&](const char* name, const std::string& figure) {
        text += {{fmt::format("{}\u00a0", name), Role::faint}, {figure + "  "}};
    };
    for (const auto& [name, count] :
         {std::pair{is_dns(service) ? "queries" : "connections", quality.connections},
          {"refused", quality.refused},
          {"unanswered", quality.unanswered},
          {"nxdomain", quality.nxdomain}})
        if (count > 0)
            add(name, grouped(count));
    for (const auto& [name, delays] : {std::pair{"to\u00a0server", &quality.server_rtt},
                                       {"to\u00a0client", &quality.client_rtt},
                                       {"response", &quality.response}})
        if (!delays->empty())
            add(name, spread_text(*delays));
    if (quality.segments > 0)
        add("retransmitted", fmt::format("{}\u00a0of\u00a0{}", grouped(quality.retransmitted),
                                         grouped(quality.segments)));
    if (quality.spurious > 0)
        add("spurious", grouped(quality.spurious));
    if (quality.stalls > 0)
        add("stalls", grouped(quality.stalls));
    return text;
}

Cell delay_cell(double milliseconds, Role role) {
    return {.text = {{milliseconds > 0 ? delay_text(milliseconds) : "", role}},
            .value = milliseconds};
}

Cell ratio_cell(std::uint64_t part, std::uint64_t whole, Role role) {
    if (whole == 0)
        return {.value = -1};
    const double share = static_cast<double>(part) / static_cast<double>(whole);
    return {.text = {{ratio_text(share), part > 0 ? role : Role::faint}}, .value = share};
}

} // namespace weir::tui
