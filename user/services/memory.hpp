#pragma once

#include <span>

#include "user/analysis/memory.hpp"
#include "user/services/observation.hpp"

namespace weir::services {

/// A Service in a form that tables can be keyed by.
struct ServiceKey : Service {
    [[nodiscard]] std::uint64_t hash() const {
        return analysis::scramble(analysis::HostKey::of(server).hash() + (proto << 16 | port));
    }
};

inline std::uint64_t client_hash(const Service& service, const Address& host) {
    return ServiceKey{service}.hash() + 3 * analysis::HostKey::of(host).hash();
}

/// The past of a service that has answered a real client. Its times are by the steady clock.
struct KnownService {
    Time last_answer;  ///< The latest sample in which it showed that it works.
    Time last_success; ///< When the latest attempt that succeeded was begun.
    /// Whether the feed has the server's own packets. If not, only its clients showed that it
    /// answered, by going on with their handshakes.
    bool is_in_view = false;
    /// The attempts that succeeded, and the time in which they did. Both count for less as they
    /// age.
    double recent_attempts = 0, recent_seconds = 0;
    Time counted_until;

    void add_success(const Observation& success, Time now);
    /// The attempts that succeeded each second, in the minutes before the last of them.
    [[nodiscard]] double usual_rate() const {
        return recent_attempts / std::max(recent_seconds, 1.0);
    }
};

/// Remembers the services that have answered, and their clients, in bounded space. Attempts that
/// fail or stay half open do not enter it, so scans and SYN floods cannot fill it.
class ServiceMemory {
public:
    void add(std::span<const Observation> observations, Time now);

    /// Null if it has not answered for six hours. Valid until the next call.
    const KnownService* find(const Service& service);
    /// Whether the service has answered this host, which has not stayed away for hours since. On a
    /// busy link only some conversations are traced, so a client may be missing.
    bool has_client(const Service& service, const Address& host);

private:
    static constexpr Duration lifetime = std::chrono::hours(6);

    Time now_;
    // A campus uses some ten thousand services in an hour. Together these take about 10 MB if full.
    analysis::Memory<ServiceKey, KnownService> services_{1 << 15, lifetime};
    analysis::Memory<std::uint64_t, bool> clients_{1 << 16, std::chrono::hours(1)};
};

} // namespace weir::services
