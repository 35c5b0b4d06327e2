// The attempts that failed, for as long as they are remembered, in bounded memory.
#pragma once

#include <map>

#include "user/detect/scan/credit.hpp"

namespace weir::detect {

/// One sender's attempts at one service of one host.
struct Failure {
    struct Key {
        HostKey target;
        std::uint32_t sender = 0; ///< A position among the senders.
        std::uint32_t service = 0;

        [[nodiscard]] std::uint64_t hash() const {
            return scramble(target.hash() + (std::uint64_t{sender} << 32 | service));
        }
        bool operator==(const Key&) const = default;
    };

    Second latest = 0, expiry = 0;
    std::uint32_t previous = 0; ///< The sender's failure before this one, plus 1.
    Vector vector = Vector::syn;
    Probe outcome = Probe::none;
    Exemption exemption = Exemption::none;
    bool is_lookup = false;
    std::uint8_t returns = 0; ///< How often the sender has come back to it after a pause.
    std::uint16_t source_port = 0;
};

/// What is kept of a sender's failures when they are too many, or are known only by a flow sample.
struct Overflow {
    PeerSketch targets{}, services{};
    std::uint64_t attempts = 0;
    Second expiry = 0;

    void add(const Failure::Key& key);
};

class Failures {
public:
    using Entry = std::pair<Failure::Key, Failure>;

    /// Forgets what has expired and, if room is short, the subnets that have failed least.
    void begin_sample(Second now);

    /// Notes a failed probe.
    void add(const WeightedFlow& probe, Credit& credit, Second memory);
    /// The hosts that the folded probes of one sender went to.
    void add_targets(const HostKey& sender, const PeerSketch& targets);
    /// Forgets the probes that went to a target since its flood began.
    void forget(const Prefix& target, Second since);

    /// The senders with a failure that was not routine since the last call, in order.
    std::vector<HostKey> take_active();

    [[nodiscard]] std::vector<const Entry*> of_host(const HostKey& sender) const;
    [[nodiscard]] const Overflow* overflow_of(const HostKey& sender) const;
    [[nodiscard]] std::vector<HostKey> senders_in(const Prefix& subnet) const;
    /// An upper bound on its remembered failures, since expired ones count until they are removed.
    [[nodiscard]] std::uint64_t most_of(const Prefix& host_or_subnet) const;

private:
    /// The head of a chain: of a sender's failures, or of a subnet's senders.
    struct Chain {
        std::uint32_t last = 0; ///< A position, plus 1.
        std::uint32_t failures = 0;
    };
    struct Sender : Chain {
        std::uint32_t subnet = 0, previous = 0;
        bool active = false;
    };

    std::uint32_t place_sender(const HostKey& host);
    void link(const Failure::Key& key, const Failure& failure);
    void overflow(const HostKey& sender, const Failure::Key& key, std::uint32_t weight,
                  Second expiry);
    void compact();

    Map<Failure::Key, Failure> failures_;
    Map<HostKey, Sender> senders_;
    Map<HostKey, Chain> subnets_;
    std::map<HostKey, Overflow> overflows_;
    std::vector<HostKey> active_;
    Second now_ = 0, compacted_at_ = 0;
};

} // namespace weir::detect
