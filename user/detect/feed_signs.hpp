// The signs of a faulty feed in a few seconds of samples.
#pragma once

#include <bitset>
#include <span>
#include <string>
#include <unordered_map>

#include "user/detect/conversations.hpp"

namespace weir::detect {

/// Of the packets or flows that could show a fault, those that do.
struct Signs {
    std::uint64_t faulty = 0, all = 0;
    std::string text;       ///< The warning, if any are faulty.
    std::bitset<256> flows; ///< Hashes of the faulty ones, so that a lasting flow counts once.

    /// How many different packets or flows show it, at least.
    [[nodiscard]] std::uint64_t distinct() const { return flows.any() ? flows.count() : faulty; }

    void add_flow(std::uint64_t hash, bool is_faulty) {
        ++all;
        if (is_faulty) {
            ++faulty;
            flows.set(hash % flows.size());
        }
    }

    Signs& operator+=(const Signs& more) {
        faulty += more.faulty;
        all += more.all;
        flows |= more.flows;
        if (more.faulty > 0)
            text = more.text;
        return *this;
    }
};

class FeedSigns {
public:
    /// Without `conversations`, it does not look for one-way traffic.
    void add(const Sample& sample, Conversations* conversations);

    [[nodiscard]] Signs undecoded() const;
    [[nodiscard]] Signs tunnelled() const;
    [[nodiscard]] Signs truncated() const;
    [[nodiscard]] Signs doubled() const;
    [[nodiscard]] Signs one_way() const;

private:
    void add_tunnel(const Flow& flow, const tunnels& decap);
    void add_parity(const Flow& flow);
    void add_directions(std::span<const Flow> flows, Conversations& conversations);

    std::uint64_t packets_ = 0;
    unread unread_{};
    Map<std::uint32_t> tunnel_packets_; ///< By the tunnels that `decap` lacks.
    Signs parity_;
    std::unordered_map<std::uint64_t, bool> is_one_way_; ///< By ConversationId::hash.
    Map<HostKey> votes_;                                 ///< How many of those go to each host.
};

} // namespace weir::detect
