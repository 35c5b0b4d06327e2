#include "user/services/memory.hpp"

#include <cmath>

namespace weir::services {
namespace {

/// In seconds. The usual rate follows the time of day, but not a burst of a few seconds.
constexpr double rate_memory = 120;

double fading(Duration age) {
    return std::exp(-to_seconds(age) / rate_memory);
}

} // namespace

double KnownService::usual_rate() const {
    // A service that is younger than the memory has had less time to gather its attempts.
    const Duration known_for = last_answer - first_answer + std::chrono::seconds(1);
    return recent_attempts / (rate_memory * (1 - fading(known_for)));
}

void ServiceMemory::add(std::span<const Observation> observations, Time now) {
    services_.set_time(now);
    clients_.set_time(now);
    for (const Observation& seen : observations) {
        if (!seen.has_succeeded() && (seen.has_failed() || !seen.server_spoke))
            continue;
        KnownService& known = services_.entry({seen.service()});
        if (known.first_answer == Time())
            known.first_answer = now;
        if (known.last_answer != now)
            known.recent_attempts *= fading(now - std::exchange(known.last_answer, now));
        if (seen.has_succeeded()) {
            known.recent_attempts += seen.weight;
            known.last_success = std::max(known.last_success, seen.start);
        }
        known.is_in_view |= seen.server_spoke;
        clients_.set(client_hash(seen.service(), seen.client()), true);
    }
}

bool ServiceMemory::has_client(const Service& service, const Address& host) {
    return clients_.find(client_hash(service, host)) != nullptr;
}

} // namespace weir::services
