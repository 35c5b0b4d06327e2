// Judges what a flood's rules would do to the target's honest traffic.
//
// A sample of that traffic gives the collateral. But a sample misses what is rare, and says nothing
// of the next client. So a rule is also tried on *look-alikes*: packets that the target needs, made
// as similar to the flood's as an honest sender could make them. For a SYN flood with a TTL of 54,
// a window of 512 and no options, a look-alike has the TTL of 54, but a usual window and options. A
// rule on the window or on the options passes it, and a rule on the TTL does not, even if no client
// in the sample has that TTL.
#pragma once

#include "user/detect/filter/frames.hpp"
#include "user/detect/filter/rule.hpp"

namespace weir::detect {

class Harm {
public:
    /// `recent` is a second sample of the honest traffic, in which a new client is not diluted by a
    /// long past. `suffered` are honest packets for which an earlier rule was withdrawn, and count
    /// as look-alikes. All three must outlive this.
    Harm(const Attack& attack, PacketSpan recent, PacketSpan suffered = {});

    /// The share of the honest conversations that would lose a packet, or the share of their bytes
    /// that would be dropped, whichever is larger.
    [[nodiscard]] double collateral(const Expression& filter) const {
        return whole_.share_hit_by(filter);
    }
    [[nodiscard]] double recent_collateral(const Expression& filter) const {
        return recent_.share_hit_by(filter);
    }
    /// The honest packets that the filter matches.
    [[nodiscard]] PacketSample packets_hit(const Expression& filter) const {
        return whole_.frames.matching(filter);
    }
    [[nodiscard]] PacketSample recent_packets_hit(const Expression& filter) const {
        return recent_.frames.matching(filter);
    }

    /// The look-alikes that a rule matches. `text` is the rule's. Any one of them makes it harmful.
    [[nodiscard]] PacketSample look_alikes_hit(const Rule& rule, const Expression& text) const;

    /// Whether the target has really talked with that host, so that no rule may single it out.
    [[nodiscard]] bool is_peer(const Address& host) const;
    /// The services, seen or assumed, whose packets are of the rule's vector.
    [[nodiscard]] std::vector<ServiceUse> services_for(const Rule& rule) const;

private:
    struct Honest {
        explicit Honest(PacketSpan packets);
        [[nodiscard]] double share_hit_by(const Expression& filter) const;

        Frames frames;
        double conversations, bytes;
    };

    void add_assumed_services(const Rule& rule, std::vector<ServiceUse>& uses) const;

    const Attack& attack_;
    Honest whole_, recent_;
    Frames suffered_;
};

} // namespace weir::detect
