// Triage decides two things about each flow: whether its receiver wanted it (ReplyState), which the
// search for floods needs, and whether it is a failed attempt (Probe), which the search for scans
// needs. On a feed that has both directions, one second might hold these flows:
//
//     Flow                           What else was seen     ReplyState  Probe    Goes to
//     A:40000 > B:443  SYN, ACK      B's SYN+ACK            wanted      none     others, successes
//     C:40001 > B:23   SYN           B's RST                stray       refused  stray
//     C:40002 > B:25   SYN           nothing yet            stray       ignored  waiting
//     D:40003 > B:443  SYN           B's SYN+ACK, no ACK    stray       none     waiting
//     E:123   > B:9000 1 datagram    no question from B     stray       none     waiting
//     F:5004  > B:6000 50 datagrams  nothing yet            unanswered  none     waiting
//
// The waiting flows are judged again with the next sample. If nothing more has come, F's goes to
// `others` and the rest to `stray`. C has then failed twice, which counts towards a scan. D and E
// have probed nothing, but a thousand like them would be a SYN flood and an NTP reflection at B.
// Whether B usually gets such traffic is a question for services::Past.
#pragma once

#include "user/detect/clusters.hpp"
#include "user/detect/conversations.hpp"
#include "user/detect/flood/service_uses.hpp"
#include "user/detect/targets.hpp"
#include "user/model/sample.hpp"

namespace weir::detect {

/// A sample's flows, with those of the sample before that had to wait for their answers.
struct Triaged {
    FlowSample stray;
    FlowSample others;  ///< All that go to a flood's target, and a flow sample of the rest.
    FlowSample waiting; ///< Each has the state that it will keep if no answer comes.
    FlowSample lookups; ///< ARP requests and neighbour solicitations that found nobody.
    std::vector<Cluster> clusters; ///< Those of `stray` and `others` that were thinned.
    FlowSample successes;          ///< Attempts that led to a conversation.
};

class Triage {
public:
    /// `conversations` must just have paired the sample. With `settle`, no flow is left waiting.
    /// The caller may remove flows from the result.
    Triaged& classify(const Sample& sample, Conversations& conversations, const Targets& targets,
                      bool settle);

    /// The services that the flows of all samples so far have shown.
    [[nodiscard]] ServiceUses& uses() { return uses_; }

private:
    /// An ICMP error, a query by multicast or a sign of life explains a flow of another
    /// conversation, so each is remembered for a while. So is a tunnel's packet, since the two
    /// directions of a tunnel have unrelated source ports, and do not pair.
    enum class Hint : std::uint8_t { unreachable, multicast_query, alive, tunnel };

    void begin(const Sample& sample, Second now, const Targets& targets, bool settle);
    void note_hints(std::span<const Flow> flows);
    void note_hints(const Flow& flow);
    void judge_flows(std::span<const Flow> flows, std::size_t first,
                     std::uint64_t weight_in_256ths);
    void judge(WeightedFlow flow, std::optional<Conversation> conversation, bool may_wait);
    void judge_lookup(WeightedFlow flow, unsigned tries);
    void judge_fragments();
    void count_success(const WeightedFlow& flow, Conversation& conversation);
    void judge_tcp(WeightedFlow& flow, const Conversation& conversation, View view);
    void judge_udp(WeightedFlow& flow, const Conversation& conversation, View view);
    void judge_portless(WeightedFlow& flow, const Conversation& conversation, View view);
    void put_in_result(WeightedFlow& flow, bool waits);
    void note_service(const WeightedFlow& flow, bool is_certain);
    void note_request(const WeightedFlow& flow);

    [[nodiscard]] bool is_to_group(const flow_key& key) const;
    [[nodiscard]] bool may_have_lost_answer(const WeightedFlow& flow) const;
    bool has(Hint hint, const flow_key& key);
    static std::uint64_t hash_of(Hint hint, const flow_key& key);

    ServiceUses uses_;
    HashCache<> hints_{tuning::hint_lifetime, tuning::hint_lines};
    std::array<Second, 4> hint_expiry_{}; ///< When the latest of each Hint expires.
    Triaged result_;
    Clusters judged_clusters_, waiting_clusters_;
    Time waiting_since_;
    struct Load {
        std::uint64_t flows = 0, bytes = 0;
    };
    std::optional<Load> honest_; ///< What `others` is a flow sample of.

    // These hold for one sample.
    struct Fragmented {
        ReplyState reply = ReplyState::stray;
        bool waits = false;
    };
    const Sample* sample_ = nullptr;
    Conversations* conversations_ = nullptr;
    const Targets* targets_ = nullptr;
    Second now_ = 0;
    bool settle_ = false;
    bool dense_ = false;
    bool in_folded_ = false; ///< While a folded flood's flow sample is judged.
    Thinning thinning_{0, 0, 0, 0};
    std::vector<Network> home_;
    std::vector<__be32> broadcasts_;
    FlowSample waited_, fragments_;
    Map<std::uint64_t, Fragmented> fragmented_; ///< By pair of hosts.
};

} // namespace weir::detect
