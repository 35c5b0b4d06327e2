// Pairs each flow with its reply, across samples.
#pragma once

#include "user/detect/hash_cache.hpp"

namespace weir::detect {

/// Whether the link shows the answers that are sent.
enum class View { unknown, one_way, both_ways };

/// What both ends have said, as seen from one of them.
class Conversation {
public:
    /// Facts that are noted about it.
    enum Mark : std::uint32_t { counted = 1 << 10, closed = 1 << 12, hostile = 1 << 13 };

    Conversation(std::uint32_t& word, unsigned side) : word_(&word), side_(side) {}

    void add(const Flow& flow, Second now) {
        if (*word_ == 0)
            *word_ = now << birth_shift;
        const std::uint32_t said =
            flow.key.proto == PROTO_TCP ? flow.tally.seen : unsigned{SEEN_ACK};
        *word_ |= (said & all_seen) << (seen_bits * side_);
        *word_ += std::min<std::uint64_t>(flow.tally.packets, 255 - packets()) << packets_shift;
        const std::uint64_t headers = flow.key.family == FLOW_IPV6 ? 62 : 42;
        const std::uint64_t payload_or_options = flow.key.proto == PROTO_TCP ? 40 : 22;
        const bool is_bare =
            flow.tally.bytes <= flow.tally.packets * (headers + payload_or_options);
        *word_ |= (is_bare && flow.tally.fin + flow.tally.rst == 0 ? 0 : not_bare) << side_;
    }

    /// Sets of enum flow_seen. Anything but TCP counts as SEEN_ACK.
    [[nodiscard]] unsigned said() const { return *word_ >> (seen_bits * side_) & all_seen; }
    [[nodiscard]] unsigned heard() const { return *word_ >> (seen_bits * (1 - side_)) & all_seen; }
    /// Both ways, up to 255.
    [[nodiscard]] unsigned packets() const { return *word_ >> packets_shift & 255; }
    /// Whether this end has sent no data to speak of, and has not closed.
    [[nodiscard]] bool is_bare() const { return (*word_ & not_bare << side_) == 0; }
    [[nodiscard]] bool began_at(Second time) const { return *word_ >> birth_shift == (time & 255); }

    [[nodiscard]] bool is_mutual() const {
        constexpr unsigned speech = handshake | SEEN_ACK;
        return (said() & speech) != 0 && (heard() & speech) != 0 && has_talk();
    }
    /// A TCP end that goes on after its handshake has had an answer, seen or not.
    [[nodiscard]] bool is_established() const {
        return is_mutual() || (has_talk() && ((said() | heard()) & handshake) != 0);
    }

    [[nodiscard]] bool has(Mark mark) const { return (*word_ & bit_of(mark)) != 0; }
    /// True the first time.
    bool set(Mark mark) {
        return (std::exchange(*word_, *word_ | bit_of(mark)) & bit_of(mark)) == 0;
    }

private:
    static constexpr unsigned seen_bits = 5, all_seen = 31, packets_shift = 16, birth_shift = 24;
    static constexpr std::uint32_t not_bare = 1 << 14;
    static constexpr unsigned handshake = SEEN_SYN | SEEN_SYNACK;

    [[nodiscard]] bool has_talk() const { return ((said() | heard()) & SEEN_ACK) != 0; }
    /// Each end is counted by itself.
    [[nodiscard]] std::uint32_t bit_of(Mark mark) const {
        return mark << (mark == counted ? side_ : 0);
    }

    std::uint32_t* word_;
    unsigned side_;
};

class Conversations {
public:
    /// The same for a flow and its reply, but for the side.
    struct Id {
        std::uint64_t hash : 63 = 0, side : 1 = 0;
    };

    static Id id_of(const flow_key& key) {
        const auto words = std::bit_cast<std::array<std::uint64_t, 5>>(key);
        const icmp_message message = flow_message(&key);
        const bool echoes = message == MESSAGE_PING || message == MESSAGE_PONG;
        const bool has_ends = key.family != FLOW_ARP && !echoes;
        const auto end = [&](std::size_t first, std::uint64_t port) {
            return blend(words[first] ^ hash_seeds[0] ^ (has_ends ? port << 32 : 0),
                         words[first + 1] ^ hash_seeds[1]);
        };
        const std::uint64_t from = end(0, key.sport), to = end(2, key.dport);
        return {scramble(from + to + key.proto) >> 1, from < to ? 1U : 0U};
    }

    void begin_sample(Second now, std::size_t flows) {
        constexpr std::uint64_t enough = 4096;
        now_ = now;
        table_.set_time(now);
        table_.reserve(flows);
        for (; established_ > enough; mutual_ /= 2)
            established_ /= 2;
    }

    void prefetch(Id id) const { table_.prefetch(id.hash); }

    void add(Id id, const Flow& flow) {
        Conversation talk(table_.touch(id.hash), id.side);
        const bool was_mutual = talk.is_mutual(), was_established = talk.is_established();
        talk.add(flow, now_);
        if (flow.is_ip()) {
            mutual_ += talk.is_mutual() && !was_mutual ? 1 : 0;
            established_ += talk.is_established() && !was_established ? 1 : 0;
        }
    }

    /// Nothing if it has had to make room for others.
    std::optional<Conversation> find(Id id) {
        std::uint32_t* word = table_.find(id.hash);
        return word != nullptr ? std::optional(Conversation(*word, id.side)) : std::nullopt;
    }

    /// By the latest few thousand conversations.
    [[nodiscard]] View view() const {
        constexpr std::uint64_t least = 3, one_in = 5;
        const std::uint64_t halves = established_ - std::min(mutual_, established_);
        if (halves >= least && halves * one_in >= established_)
            return View::one_way;
        return mutual_ >= least ? View::both_ways : View::unknown;
    }

private:
    HashCache table_{120, 1 << 18};
    Second now_ = 0;
    std::uint64_t established_ = 0, mutual_ = 0;
};

} // namespace weir::detect
