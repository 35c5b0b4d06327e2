// Weighs a host's failed attempts against those that succeed, after Schechter, Jung and Berger,
// "Fast Detection of Scanning Worm Infections" (2004).
#pragma once

#include "user/detect/hash_cache.hpp"

namespace weir::detect {

/// How far a failed attempt is explained.
enum class Exemption : std::uint8_t {
    none,
    busy,    ///< The sender has successes, but not on that port.
    routine, ///< It has enough on that port too, or this very service has answered it.
};

/// What a probe tries: a port, or else a protocol. Only the latter has a number of 0.
inline std::uint32_t service_of(const flow_key& key) {
    return port_id(key.proto, flow_has_ports(&key) ? key.dport : 0);
}

/// A sender has three accounts: one for all its attempts, one for each port, and one for each port
/// of each host. Successes pay into them, and a failure that they can pay for is exempt.
class Credit {
public:
    void add(Second now, std::span<const flow_key> successes) {
        table_.set_time(now);
        table_.reserve(successes.size() * tuning::credit_reserve_seconds);
        for (std::size_t i = 0; i < successes.size(); ++i) {
            if (i + prefetch_distance < successes.size())
                for (const std::uint64_t hash : accounts_of(successes[i + prefetch_distance]))
                    table_.prefetch(hash);
            const auto [host, port, service] = accounts_of(successes[i]);
            earn(host, tuning::failures_per_success);
            earn(port, 1);
            earn(service, 1);
        }
    }

    bool has_account(const flow_key& key) {
        return table_.find(HostKey::of(key.family, key.src).hash()) != nullptr;
    }

    /// Charges the sender for an attempt that has not failed before.
    Exemption spend(const flow_key& key) {
        const auto [host, port, service] = accounts_of(key);
        if (table_.find(service) != nullptr) { // It has answered before, so it is only down.
            table_.touch(service);
            return Exemption::routine;
        }
        const bool is_busy = pay(host, 1);
        if (pay(port, tuning::successes_per_failure))
            return Exemption::routine;
        return is_busy ? Exemption::busy : Exemption::none;
    }

private:
    static std::array<std::uint64_t, 3> accounts_of(const flow_key& key) {
        const std::uint64_t host = HostKey::of(key.family, key.src).hash();
        const std::uint64_t port = scramble(host + service_of(key));
        return {host, port, scramble(port + address_hash(key.dst))};
    }

    void earn(std::uint64_t account, std::uint32_t amount) {
        std::uint32_t& balance = table_.touch(account).word;
        balance = std::min(balance + amount, tuning::most_credit);
    }

    bool pay(std::uint64_t account, std::uint32_t amount) {
        std::uint32_t* balance = table_.find(account);
        if (balance == nullptr || *balance < amount)
            return false;
        *balance -= amount;
        return true;
    }

    HashCache<> table_{tuning::credit_lifetime, tuning::credit_lines};
};

} // namespace weir::detect
