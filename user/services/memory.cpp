#include "user/services/memory.hpp"

#include <cmath>

namespace weir::services {
namespace {

/// In seconds. The usual rate follows the time of day, but not a burst of a few seconds.
constexpr double rate_memory = 120;

/// A pause in which so many attempts would have succeeded is an outage or a closing time. It says
/// nothing about the rate at which the service is used while it is up.
constexpr double missed_in_pause = 100;

} // namespace

void KnownService::add_success(const Observation& success, Time now) {
    if (now != counted_until) {
        double gap = to_seconds(now - std::exchange(counted_until, now));
        if (recent_seconds == 0 || gap * usual_rate() > missed_in_pause)
            gap = 1;
        const double fading = std::exp(-gap / rate_memory);
        recent_attempts *= fading;
        recent_seconds = recent_seconds * fading + gap;
    }
    recent_attempts += success.weight;
    last_success = std::max(last_success, success.start);
}

void ServiceMemory::add(std::span<const Observation> observations, Time now) {
    now_ = now;
    services_.set_time(now);
    clients_.set_time(now);
    for (const Observation& seen : observations) {
        if (!seen.has_succeeded() && (seen.has_failed() || !seen.server_spoke))
            continue;
        KnownService& known = services_.entry({seen.service()});
        if (seen.has_succeeded())
            known.add_success(seen, now);
        known.last_answer = now;
        known.is_in_view |= seen.server_spoke;
        if (seen.outcome != Outcome::accepted) // That SYN may have been forged.
            clients_.set(client_hash(seen.service(), seen.client()), true);
    }
}

const KnownService* ServiceMemory::find(const Service& service) {
    const KnownService* known = services_.find({service});
    return known != nullptr && now_ - known->last_answer < lifetime ? known : nullptr;
}

bool ServiceMemory::has_client(const Service& service, const Address& host) {
    return clients_.find(client_hash(service, host)) != nullptr;
}

} // namespace weir::services
