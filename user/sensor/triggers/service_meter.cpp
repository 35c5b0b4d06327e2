#include "user/sensor/triggers/service_meter.hpp"

#include <map>

#include "user/lists/metrics.hpp"

namespace weir::sensor {
namespace {

/// A service that moves the figure of them all is among this many of the busiest.
constexpr std::size_t most_blamable = 16;

} // namespace

void ServiceMeter::add(const Trigger& trigger, const Sample& sample) {
    const std::uint8_t proto = lists::metric_named(trigger.metric)->of_quality.proto;
    Part& part = parts_.emplace_back(Part{sample.steady_end()});
    std::vector<const ServiceQuality*> rows;
    for (const ServiceQuality& row : sample.services.services)
        if (row.service.proto == proto) {
            part.sum += row.quality;
            rows.push_back(&row);
        }
    std::ranges::stable_sort(rows, std::greater{}, [](const ServiceQuality* row) {
        return row->quality.connections + row->quality.lost();
    });
    for (const ServiceQuality* row : std::span(rows).first(std::min(rows.size(), most_blamable)))
        part.busiest.emplace_back(row->service.server, row->quality);
    while (part.end - parts_.front().end >= span)
        parts_.pop_front();
}

Measurement ServiceMeter::read(const Trigger& trigger) const {
    const auto figure_of = lists::metric_named(trigger.metric)->of_quality.figure;
    Quality sum;
    for (const Part& part : parts_)
        sum += part.sum;
    Measurement measured{figure_of(sum).value_or(lists::Figure{}).value};
    if (!is_met(measured.value, trigger))
        return measured;

    std::map<Address, Quality> by_server;
    for (const Part& part : parts_)
        for (const auto& [server, quality] : part.busiest)
            by_server[server] += quality;
    std::uint64_t most = 0;
    for (const auto& [server, quality] : by_server)
        if (const auto own = figure_of(quality);
            own && is_met(own->value, trigger) && own->weight > most) {
            most = own->weight;
            measured.hosts = {Network::of(server)};
        }
    return measured;
}

} // namespace weir::sensor
