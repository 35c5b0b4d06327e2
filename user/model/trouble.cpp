#include "user/model/trouble.hpp"

#include <array>

#include <fmt/format.h>
#include <netinet/in.h>

#include "user/common/text.hpp"

namespace weir {
namespace {

/// Clients try again, so they hide a few failures. They no longer do at one attempt in five.
constexpr double failing_share = 0.2;
/// One failure among successes is chance, however few those are.
constexpr double least_failures = 2;
/// A round trip to the far side of the earth takes about 300 ms, so more is not only distance.
constexpr double slow_network_ms = 400;
/// People notice a wait of half a second, and a page takes several in a row.
constexpr double slow_server_ms = 500;
/// TCP finds a path's capacity by losing packets, but it needs far fewer than this.
constexpr double lossy_share = 0.02;
/// Even a sound path loses a burst of a few segments now and then.
constexpr double least_losses = 5;
/// A busy server always has some client that has paused a download.
constexpr std::uint64_t connections_for_a_stall = 20;
/// In the ranking, a connection that fails counts as much as this many that are only slow.
constexpr std::uint64_t harm_of_failure = 4;

double share_of(std::uint64_t part, std::uint64_t whole) {
    return static_cast<double>(part) / static_cast<double>(std::max<std::uint64_t>(whole, 1));
}

/// How many things weir saw itself, of a count that may be an estimate.
double seen(std::uint64_t count, const Quality& quality) {
    return std::round(static_cast<double>(count) * quality.sampled());
}

std::uint64_t harm_of_failures(std::uint64_t failures, const Quality& quality) {
    const bool all_failed = quality.refused + quality.unanswered >= quality.connections;
    const bool is_failing = share_of(failures, quality.connections) >= failing_share &&
                            (all_failed || seen(failures, quality) >= least_failures);
    return is_failing ? harm_of_failure * failures : 0;
}

/// A transfer may have begun before the window did, so there is always one that suffers.
std::uint64_t harm_to_all_if(bool is_troubled, const Quality& quality) {
    return is_troubled ? std::max<std::uint64_t>(quality.connections, 1) : 0;
}

/// "3 of 40 queries", "all 40 queries", "the only query"
std::string attempts_text(std::uint64_t failures, const Quality& quality, bool is_dns) {
    if (quality.connections == 1)
        return is_dns ? "the only query" : "the only connection";
    return fmt::format("{} {} {}",
                       failures < quality.connections ? grouped(failures) + " of" : "all",
                       grouped(quality.connections), is_dns ? "queries" : "connections");
}

std::string say_refused(const Quality& quality, bool is_dns) {
    return (is_dns ? "fails or refuses " : "refuses ") +
           attempts_text(quality.refused, quality, is_dns);
}

std::string say_unanswered(const Quality& quality, bool is_dns) {
    return fmt::format("leaves {} unanswered", attempts_text(quality.unanswered, quality, is_dns));
}

std::string say_slow_network(const Quality& quality, bool /*is_dns*/) {
    const std::string whole = "has a round trip of " + delay_text(quality.round_trip());
    if (quality.server_rtt.empty() || quality.client_rtt.empty())
        return whole;
    return fmt::format("{}: {} on the server's side and {} on the client's", whole,
                       delay_text(quality.server_rtt), delay_text(quality.client_rtt));
}

std::string say_slow_server(const Quality& quality, bool /*is_dns*/) {
    const std::string answer = fmt::format("takes {} to answer", delay_text(quality.response));
    const double network = quality.round_trip();
    return network > 0 ? answer + "; the network takes " + delay_text(network) : answer;
}

std::string say_loss(const Quality& quality, bool /*is_dns*/) {
    return fmt::format("needs {} of {} segments sent again; its path loses packets",
                       ratio_text(share_of(quality.lost(), quality.segments)),
                       grouped(quality.segments));
}

std::string say_stalled(const Quality& quality, bool /*is_dns*/) {
    return fmt::format("stalls {}, because one end stops reading",
                       quality.stalls == 1 ? "once" : grouped(quality.stalls) + " times");
}

struct Trouble {
    std::string_view name;
    /// About how many connections suffer from it, or 0 if the service does not have it.
    std::uint64_t (*harm)(const Quality&);
    /// The sentence, after the service's label.
    std::string (*say)(const Quality&, bool is_dns);
};

constexpr std::array<Trouble, 6> all_troubles{{
    {"refused", [](const Quality& q) { return harm_of_failures(q.refused, q); }, say_refused},
    {"unanswered", [](const Quality& q) { return harm_of_failures(q.unanswered, q); },
     say_unanswered},
    {"slow-network",
     [](const Quality& q) { return harm_to_all_if(q.round_trip() > slow_network_ms, q); },
     say_slow_network},
    {"slow-server",
     [](const Quality& q) { return harm_to_all_if(q.response.median() > slow_server_ms, q); },
     say_slow_server},
    {"loss",
     [](const Quality& q) {
         return harm_to_all_if(
             share_of(q.lost(), q.segments) > lossy_share && seen(q.lost(), q) >= least_losses, q);
     },
     say_loss},
    {"stalled",
     [](const Quality& q) {
         return q.stalls * connections_for_a_stall >= q.connections ? q.stalls : 0;
     },
     say_stalled},
}};

} // namespace

std::vector<std::string> trouble_names() {
    std::vector<std::string> names;
    names.reserve(all_troubles.size());
    for (const Trouble& trouble : all_troubles)
        names.emplace_back(trouble.name);
    return names;
}

std::vector<std::string> troubles_of(const Quality& quality) {
    std::vector<std::string> names;
    for (const Trouble& trouble : all_troubles)
        if (trouble.harm(quality) > 0)
            names.emplace_back(trouble.name);
    return names;
}

std::string explain(std::string_view trouble, std::string_view service, std::uint8_t proto,
                    const Quality& quality) {
    const auto* found = std::ranges::find(all_troubles, trouble, &Trouble::name);
    if (found == all_troubles.end())
        return "";
    return fmt::format("{} {}", service, found->say(quality, proto == IPPROTO_UDP));
}

Rank rank_of(const Quality& quality) {
    std::uint64_t harm = 0;
    for (const Trouble& trouble : all_troubles)
        harm += trouble.harm(quality);
    return {harm, quality.connections, quality.segments};
}

Quality quality_of(const Row& service) {
    return {.connections = service.count("connections"),
            .refused = service.count("refused"),
            .unanswered = service.count("unanswered"),
            .nxdomain = service.count("nxdomain"),
            .server_rtt = service.get<Delays>("server_rtt"),
            .client_rtt = service.get<Delays>("client_rtt"),
            .response = service.get<Delays>("response"),
            .segments = service.count("segments"),
            .retransmitted = service.count("retransmitted"),
            .spurious = service.count("spurious"),
            .zero_windows = service.count("zero_windows"),
            .stalls = service.count("stalls"),
            .traced = service.count("traced")};
}

std::string service_label(const Address& server, std::uint16_t port, std::string_view site) {
    if (!site.empty())
        return fmt::format("{}:{}", site, port);
    return fmt::format("{}:{}", server.is_v6() ? "[" + server.text() + "]" : server.text(), port);
}

std::string service_label(const Row& service) {
    return service_label(service.host(), service.count("port"), service.text("name"));
}

std::string delay_text(double milliseconds) {
    // Each bound is the value from which rounding would give one more digit.
    const bool in_seconds = milliseconds >= 999.5;
    const double number = in_seconds ? milliseconds / 1000 : milliseconds;
    const int decimals = int{number < 9.95} + int{number < 0.995};
    return fmt::format("{:.{}f} {}", number, decimals, in_seconds ? "s" : "ms");
}

std::string delay_text(const Delays& delays) {
    return delays.empty() ? "-" : delay_text(delays.median());
}

std::string ratio_text(double share) {
    const double percent = 100 * share;
    if (percent > 0 && percent < 0.05)
        return "<0.1%";
    return fmt::format("{:.{}f}%", percent, percent > 0 && percent < 9.95 ? 1 : 0);
}

QualityTexts::QualityTexts(const Quality& quality) {
    const auto delay = [](double milliseconds) {
        return milliseconds > 0 ? delay_text(milliseconds) : "-";
    };
    const auto ratio = [](std::uint64_t part, std::uint64_t whole) {
        return whole > 0 ? ratio_text(share_of(part, whole)) : "-";
    };
    failed = ratio(quality.refused + quality.unanswered, quality.connections);
    network = delay(quality.round_trip());
    server = delay(quality.response.median());
    server_p95 = delay(quality.response.quantile(0.95));
    loss = ratio(quality.lost(), quality.segments);
}

} // namespace weir
