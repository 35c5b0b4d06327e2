// Weighs a host's failed attempts against what speaks for it. The accounts follow Schechter, Jung
// and Berger, "Fast Detection of Scanning Worm Infections" (2004).
#pragma once

#include "user/detect/detector.hpp"

namespace weir::detect {

/// How far a failed attempt is explained.
enum class Exemption : std::uint8_t {
    none,
    busy,     ///< The sender has successes, but too few on that port.
    informed, ///< It did not choose that address blindly, although it may have chosen the port so.
    routine,  ///< Its successes, its schedule or its talk with that host explain the attempt.
};

/// What a probe tries: a port, or else a protocol. Only the latter has a number of 0.
inline std::uint32_t service_of(const flow_key& key) {
    return port_id(key.proto, flow_has_ports(&key) ? key.dport : 0);
}

/// Worms spread by Telnet, by Windows' file sharing and by RDP, and also to the hosts that they
/// know.
bool is_worm_port(std::uint32_t service);

/// Successes pay into a sender's accounts, and a failure that those can pay for is exempt.
class Credit {
public:
    /// Takes the successes of a sample, and the addresses that DNS has given out.
    void add(const Input& input);
    /// Charges the sender for an attempt that has not failed before.
    Exemption spend(const flow_key& key);

    bool has_account(const flow_key& key) { return has(HostKey::of(key.family, key.src).hash()); }
    /// Whether the two hosts have talked, or DNS has given the target's address to the sender's
    /// network.
    bool knows(const HostKey& sender, const HostKey& target);
    /// Whether the sender has made attempts of its own at hosts in its subnet, as a router has not.
    bool tries_neighbours(const HostKey& sender);

private:
    [[nodiscard]] std::uint64_t referral_of(const HostKey& asker, const HostKey& address) const;
    void note_neighbour(const flow_key& key, std::uint32_t amount);
    bool has(std::uint64_t account) { return table_.find(account) != nullptr; }
    void earn(std::uint64_t account, std::uint32_t amount,
              std::uint32_t most = tuning::most_credit);
    bool pay(std::uint64_t account, std::uint32_t amount);

    HashCache<> table_{tuning::credit_lifetime,
                       sized_for_machine(tuning::credit_lines, tuning::least_lasting_lines)};
    std::vector<Network> home_;
};

} // namespace weir::detect
