// Pairs each flow with its reply, once for each sample, and remembers the pair from one sample to
// the next. The list of conversations and the names of sites read the result from Flow::role(),
// which travels with the flow into windows and to viewers. Triage and the feed's health need more
// than that, so they ask the memory itself.
#pragma once

#include <memory>

#include "user/analysis/hash_cache.hpp"
#include "user/detect/prefix.hpp"
#include "user/model/source.hpp"

namespace weir::detect {

/// Whether the feed would hold the answer to a flow.
enum class View { unknown, one_way, both_ways };

/// What is remembered of a conversation, as seen from one of its ends, which is called "this end".
/// It points into the memory, so it is valid only until the next flow is added.
class Conversation {
public:
    /// Four bytes, so that five conversations and their keys fit in a cache line.
    struct State {
        struct End {
            std::uint8_t seen : 5; ///< A set of enum flow_seen.
            std::uint8_t has_data : 1, is_client : 1, is_counted : 1;
        };
        std::array<End, 2> ends; ///< By ConversationId::side.
        std::uint8_t packets : 7, is_new : 1;
        /// The low two bits say which ends sent in this second, and the high two in the one before.
        std::uint8_t heard : 4;
        std::uint8_t marks : 4;
    };

    enum Mark : std::uint8_t { closed = 1, in_flood = 2, seen_both_ways = 4, seen_one_way = 8 };

    Conversation(State& state, unsigned side) : state_(&state), side_(side) {}

    /// Adds a flow that this end sent, `idle` seconds after the conversation's last one.
    void add(const Flow& flow, Second idle);

    /// The kinds of packet that this end has sent, and received, as sets of enum flow_seen. Any
    /// packet that is not TCP counts as SEEN_ACK.
    [[nodiscard]] unsigned sent() const { return own().seen; }
    [[nodiscard]] unsigned received() const { return peer().seen; }
    /// The packets of both ends. The count stops at 127.
    [[nodiscard]] unsigned packets() const { return state_->packets; }
    /// Whether this end has sent more than headers, and whether it has received more.
    [[nodiscard]] bool has_spoken() const { return own().has_data != 0; }
    [[nodiscard]] bool was_served() const { return peer().has_data != 0; }
    /// Whether it began in the second of its latest flow.
    [[nodiscard]] bool is_new() const { return state_->is_new != 0; }
    [[nodiscard]] EndRole role() const {
        return own().is_client    ? EndRole::client
               : peer().is_client ? EndRole::server
                                  : EndRole::unknown;
    }

    /// Whether both ends take part, and in TCP have gone beyond the handshake's first two packets.
    [[nodiscard]] bool is_two_way() const {
        constexpr unsigned taking_part = SEEN_SYN | SEEN_SYNACK | SEEN_ACK;
        return ((sent() | received()) & SEEN_ACK) != 0 && (sent() & taking_part) != 0 &&
               (received() & taking_part) != 0;
    }
    /// Whether this end has done its part of a handshake, and the feed has nothing from the other.
    [[nodiscard]] bool is_alone() const {
        return received() == 0 && (sent() & SEEN_ACK) != 0 &&
               (sent() & (SEEN_SYN | SEEN_SYNACK)) != 0;
    }
    /// Whether such an end goes on as if it had answers. Some firewalls send a whole page in answer
    /// to a forged SYN. So if such answers should be in view, a server must go on for longer.
    [[nodiscard]] bool goes_on_alone(bool expects_answers) const {
        const bool is_client = (sent() & SEEN_SYN) != 0;
        const bool is_short_but_whole =
            is_client ? has_spoken() || has(closed) : has(closed) && !expects_answers;
        return is_alone() &&
               (is_short_but_whole ||
                packets() >= (is_client ? tuning::stream_packets : tuning::unasked_packets));
    }

    /// The definition of "one-way", for TCP: one end acknowledges, so the other must be sending,
    /// but the feed had nothing from that end in this second or the one before.
    [[nodiscard]] bool is_one_way() const {
        const unsigned heard_lately = (state_->heard | state_->heard >> 2) & 0b11;
        return ((sent() | received()) & SEEN_ACK) != 0 && heard_lately != 0b11;
    }

    [[nodiscard]] bool has(Mark mark) const { return (state_->marks & mark) != 0; }
    /// Returns true if the mark was not set before.
    bool set(Mark mark) {
        const bool is_first = !has(mark);
        state_->marks |= mark;
        return is_first;
    }
    /// Notes that this end's success has been counted. Returns true the first time.
    bool set_counted() {
        const bool is_first = own().is_counted == 0;
        own().is_counted = 1;
        return is_first;
    }

private:
    [[nodiscard]] State::End& own() const { return state_->ends[side_]; }
    [[nodiscard]] State::End& peer() const { return state_->ends[1 - side_]; }
    void learn_client(const Flow& flow, bool ends_first_second);

    State* state_;
    unsigned side_;
};

/// The memory of all recent conversations.
class Conversations {
public:
    /// Begins a sample. If its configuration needs_conversations(), this adds all of its flows and
    /// those in its floods' flow samples, and marks the sample's own flows as client or server.
    void pair(Sample& sample);

    /// Adds one more flow of the current sample.
    Conversation add(ConversationId id, const Flow& flow);

    /// Gives nothing if the conversation has expired, or has had to make room for others.
    std::optional<Conversation> find(ConversationId id) {
        Conversation::State* state = cache_.find(id.hash);
        return state != nullptr ? std::optional(Conversation(*state, id.side)) : std::nullopt;
    }
    /// As the function of this name below, with the roles that are remembered.
    bool is_from_client(const flow_key& key);
    void prefetch(ConversationId id) const { cache_.prefetch(id.hash); }

    /// The ids of the flows that pair() added, in that order.
    [[nodiscard]] std::span<const ConversationId> ids() const { return ids_; }
    /// The second of the current sample. It never goes back, even if the clock is set.
    [[nodiscard]] Second now() const { return now_; }
    /// A flow's answer is out of view if the connections of either of its hosts go on without any.
    /// Those of other hosts do not count, so nobody can blind weir for the whole link.
    View view_of(const flow_key& key);
    /// Whether the feed has lately had both directions of some conversations.
    [[nodiscard]] bool has_both_ways() const {
        return both_ways_ >= tuning::least_view_conversations &&
               now_ < both_ways_at_ + tuning::both_ways_lifetime;
    }

private:
    void set_time(const Sample& sample);
    void note_one_way(const flow_key& key);

    HashCache<Conversation::State> cache_{tuning::conversation_lifetime,
                                          tuning::conversation_lines};
    std::vector<ConversationId> ids_;
    std::optional<Time> origin_;
    Second now_ = 0;
    /// By host: a balance that its one-way connections raise, and its other conversations lower.
    HashCache<> one_way_{tuning::conversation_lifetime, tuning::hint_lines};
    Second one_way_until_ = 0, both_ways_at_ = 0;
    std::uint64_t both_ways_ = 0;
};

/// Whether `flow` is the client's, given its reply if there is one. Of a flow and its reply,
/// exactly one is. Where their roles do not tell, it goes by ports and then by addresses.
bool is_from_client(const Flow& flow, const Flow* reply);

/// The same samples, each after it has been paired in `conversations`.
std::unique_ptr<Source> with_conversations(std::unique_ptr<Source> source,
                                           std::shared_ptr<Conversations> conversations);

} // namespace weir::detect
