#include "user/detect/outage/retries.hpp"

namespace weir::detect {
namespace {

using namespace std::chrono_literals;

/// While a service is down, each attempt is repeated by TCP and again by the program. So its usual
/// rate grows by about this factor, and one client makes about this many attempts a second.
constexpr double retry_factor = 10;
/// Right after a success only TCP has had time to retry, so the factor is smaller.
constexpr double onset_factor = 4;
/// Failed flows are judged a sample late, so a success counts as recent for this long.
constexpr Duration onset_time = 2s;

struct FailedAttempts {
    std::uint64_t packets = 0;
    analysis::FlatTable<analysis::SetTraits<HostKey>> old_clients;
    std::uint64_t from_old_clients = 0;
};

bool is_failed_attempt(const WeightedFlow& flow) {
    return flow.probe != Probe::none && (flow.vector == Vector::syn || flow.key.proto == PROTO_UDP);
}

} // namespace

void excuse_clients_of_failing_services(Input& input) {
    services::ServiceMemory& memory = input.services;
    if (!input.sample.config->measures_services())
        return;
    analysis::Map<services::ServiceKey, FailedAttempts> by_service;
    const auto is_of_old_client = [&](const WeightedFlow& flow) {
        return memory.has_client(Service::of(flow.key), source_of(flow).address());
    };
    for (const WeightedFlow& flow : input.flows.stray) {
        const Service service = Service::of(flow.key);
        if (!is_failed_attempt(flow) || memory.find(service) == nullptr ||
            input.targets.find(destination_of(flow)) != nullptr)
            continue;
        FailedAttempts& failures = by_service.entry({service}).second;
        failures.packets += flow.packets();
        if (is_of_old_client(flow)) {
            failures.old_clients.place(source_of(flow));
            failures.from_old_clients += flow.own.packets;
        }
    }
    if (by_service.size() == 0)
        return;

    const double seconds = std::max(to_seconds(input.sample.length), 1.0);
    std::erase_if(input.flows.stray, [&](const WeightedFlow& flow) {
        const auto* found =
            is_failed_attempt(flow) ? by_service.find({Service::of(flow.key)}) : nullptr;
        const services::KnownService* known =
            found != nullptr ? memory.find(found->first) : nullptr;
        if (known == nullptr)
            return false;
        const FailedAttempts& failures = found->second;
        const bool is_down = input.sample.steady_start() - known->last_success > onset_time;
        const double usual =
            seconds * known->usual_rate() * (is_down ? retry_factor : onset_factor);
        const double by_old =
            seconds * retry_factor * static_cast<double>(failures.old_clients.size());
        return (known->is_in_view && static_cast<double>(failures.packets) <= usual) ||
               (static_cast<double>(failures.from_old_clients) <= by_old && is_of_old_client(flow));
    });
}

} // namespace weir::detect
