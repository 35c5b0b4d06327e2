#include "user/lists/metrics.hpp"

#include <algorithm>

#include "user/detect/kinds.hpp"
#include "user/lists/definition.hpp"

namespace weir::lists {
namespace {

using Level = std::optional<double>;

template <auto member>
Counter total(const Totals& totals) {
    if constexpr (std::is_same_v<decltype(member), Counter Totals::*>)
        return totals.*member;
    else
        return {totals.*member, 0};
}

auto size_of(std::string_view path) {
    return [path](const Report& report) {
        const Ranking* ranking = report.list(path);
        return ranking != nullptr ? Level(ranking->count) : std::nullopt;
    };
}

auto worms(std::uint64_t Worms::*part) {
    return [part](const Report& report) {
        return report.worms ? Level(*report.worms.*part) : std::nullopt;
    };
}

auto suspects(std::string_view kind) {
    return [kind](const Report& report) {
        const auto is_of_kind = [&](const Row& row) { return row.text("kind") == kind; };
        return report.list("suspects") != nullptr
                   ? Level(std::ranges::count_if(report.rows("suspects"), is_of_kind))
                   : std::nullopt;
    };
}

Metric of_services(Metric::OfQuality of, std::string_view name, std::string_view unit,
                   Metric::InGraph graph) {
    return {.level =
                [of](const Report& report) {
                    const auto figure =
                        of.figure(report.quality.value_or(Qualities{}).of(of.proto));
                    return figure ? Level(figure->value) : std::nullopt;
                },
            .of_quality = of,
            .needs_services = true,
            .rule = {name, Meter::services, {unit}, unit == "ms" ? "500 ms" : "2%"},
            .graphs = {graph}};
}

std::vector<Metric> all_metrics() {
    constexpr std::string_view worm_help = "Hosts that passed the worm test in the last period.";
    // clang-format off
    std::vector<Metric> all{
        {.count = total<&Totals::all>, .has_bytes = true,
         .rule = {"total", Meter::totals, {"bit/s", "pps"}, "10 Mbit/s or 5000 pps"},
         .series = {"weir", "counted"},
         .graphs = {{"traffic", "total"}, {"packets", "counted"}}},
        {.count = total<&Totals::outbound>, .has_bytes = true,
         .series = {"weir_outbound", "that this host sent"},
         .graphs = {{"traffic", "outbound"}}},
        {.count = total<&Totals::ip>, .has_bytes = true,
         .series = {"weir_ip", "of IPv4 and IPv6"}},
        {.count = total<&Totals::dropped>,
         .rule = {"drops", Meter::totals, {"pps"}, "100 pps"},
         .series = {"weir_dropped", "lost before they reached the hook"},
         .graphs = {{"packets", "dropped"}}},
        {.count = total<&Totals::malformed>,
         .series = {"weir_malformed", "with broken headers"}},
        {.count = total<&Totals::blocked>,
         .series = {"weir_blocked", "that `block floods` dropped after counting them"}},

        {.level = size_of("flows.top"),
         .series = {"weir_flows", "Flows in the last period."},
         .graphs = {{"flows", "all"}}},
        {.level = size_of("flows.tcp"), .graphs = {{"flows", "tcp"}}},
        {.level = size_of("flows.udp"), .graphs = {{"flows", "udp"}}},
        {.level = size_of("flows.icmp"), .graphs = {{"flows", "icmp"}}},
        {.level = [](const Report& report) { return Level(report.exact); },
         .series = {"weir_exact", "1 if the last period's lists were exact."}},
        {.level = worms(&Worms::total),
         .rule = {"worms", Meter::hosts, {"", "hosts"}, "10 hosts", "worm_hosts", "", counts_as_worm},
         .graphs = {{"worms", "total"}}},
        {.level = worms(&Worms::home),
         .series = {"weir_worm_hosts", worm_help, "network", "home"},
         .graphs = {{"worms", "home"}}},
        {.level = worms(&Worms::other),
         .series = {"weir_worm_hosts", worm_help, "network", "other"},
         .graphs = {{"worms", "elsewhere"}}},

        of_services({network_delay, PROTO_TCP}, "rtt", "ms", {"delay", "network"}),
        of_services({response_delay, PROTO_TCP}, "response", "ms", {"delay", "servers"}),
        of_services({response_delay, PROTO_UDP}, "dns.response", "ms", {"delay", "dns"}),
        of_services({loss_share, PROTO_TCP}, "loss", "%", {"loss", "lost segments"}),
        of_services({failed_share, PROTO_TCP}, "failures", "%", {"loss", "failed connections"}),
        of_services({failed_share, PROTO_UDP}, "dns.failures", "%", {"loss", "failed queries"}),

        // These are worked out only for triggers.
        {.rule = {"flows", Meter::new_flows, {"/s"}, "5000/s"}},
        {.rule = {"scan.addresses", Meter::hosts, {"", "addresses"}, "200", "scans.addresses", "count"}},
        {.rule = {"scan.ports", Meter::hosts, {"", "ports"}, "200", "scans.ports", "count"}},
        {.rule = {"syn", Meter::hosts, {""}, "1000", "syn", "syns"}},
        {.rule = {"udp.weight", Meter::hosts, {""}, "10000", "udp_errors", "weight"}},
        {.rule = {"host.in", Meter::busiest_host, {"bit/s", "pps"}, "200 Mbit/s or 5000 pps"}, .of_receivers = true},
        {.rule = {"host.out", Meter::busiest_host, {"bit/s", "pps"}, "200 Mbit/s or 5000 pps"}},
        {.rule = {"suspects", Meter::incidents, {""}, "0"}},
    };
    // clang-format on
    for (const AlarmKind* kind : detect::all_kinds) {
        if (kind->is_suspect)
            all.push_back(
                {.level = suspects(kind->name),
                 .series = {"weir_suspects", "Suspects in the last period.", "kind", kind->name},
                 .graphs = {{"suspects", kind->name}}});
        if (kind->make_detector != nullptr) // So that each family gets one rule.
            all.push_back({.needs_services = !kind->is_suspect,
                           .rule = {kind->family, Meter::incidents, {""}, "0"}});
    }
    return all;
}

} // namespace

std::span<const Metric> metrics() {
    static const std::vector<Metric> all = all_metrics();
    return all;
}

const Metric* metric_named(std::string_view name) {
    const auto found = std::ranges::find_if(
        metrics(), [name](const Metric& metric) { return metric.rule.name == name; });
    return name.empty() || found == metrics().end() ? nullptr : &*found;
}

} // namespace weir::lists
