#include "user/sensor/notify/daily_summary.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "user/detect/evidence.hpp"

namespace weir::sensor {

void DailySummary::add(const Incident& incident, Time now) {
    if (!due_) {
        due_ = now + std::chrono::days(1);
        since_ = incident.start;
    }
    Tally& tally = tally_for(incident);
    ++tally.incidents;
    for (const std::uint16_t port : incident.ports)
        ++tally.by_port[port];
    update(incident);
}

void DailySummary::update(const Incident& incident) {
    if (Tally& tally = tally_for(incident); incident.attempts >= tally.most_attempts) {
        tally.most_attempts = incident.attempts;
        tally.busiest = incident.network;
    }
}

std::optional<std::string> DailySummary::take(Time now, bool is_last) {
    if (!due_ || (now < *due_ && !is_last))
        return std::nullopt;
    const DailySummary day = std::exchange(*this, {});
    std::vector<std::string> parts;
    for (const Tally& tally : day.tallies_)
        if (tally.incidents > 0)
            parts.push_back(tally.text());
    return fmt::format("from outside since {}: {}{}; see `weir dump -o DIR --list incidents`",
                       iso_time(day.since_), day.is_partial_ ? "at least " : "",
                       fmt::join(parts, "; "));
}

/// "390 sweeps, most often at port 23 (120), 22 (80), 445 (41), the largest from 203.0.113.5"
std::string DailySummary::Tally::text() const {
    constexpr std::size_t ports_named = 5;
    std::vector<std::pair<std::uint16_t, std::uint64_t>> ports(by_port.begin(), by_port.end());
    std::ranges::stable_sort(ports, std::greater{}, [](const auto& port) { return port.second; });
    std::string text = detect::amount(incidents, noun);
    for (std::size_t i = 0; i < std::min(ports.size(), ports_named); ++i)
        text += fmt::format("{} {} ({})", i == 0 ? ", most often at port" : ",", ports[i].first,
                            ports[i].second);
    return text + ", the largest from " + busiest.short_text();
}

} // namespace weir::sensor
