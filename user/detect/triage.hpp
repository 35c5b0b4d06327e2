// Decides, for each flow, whether its receiver wanted it and whether it is a failed probe.
#pragma once

#include "user/detect/conversations.hpp"
#include "user/detect/crowds.hpp"
#include "user/detect/flood/service_memory.hpp"
#include "user/detect/targets.hpp"
#include "user/model/sample.hpp"

namespace weir::detect {

/// A sample's flows, with those of the sample before that had to wait for their answers.
struct Sorted {
    FlowSample stray;
    FlowSample others;         ///< Only a sample of them, but for those that go to a target.
    FlowSample waiting;        ///< With the reply that they will have if no answer comes.
    FlowSample lookups;        ///< ARP requests and neighbour solicitations that found nobody.
    std::vector<Crowd> crowds; ///< Those of `stray` and `others` that were thinned.
    std::vector<flow_key> successes; ///< Attempts that led to a conversation.
    std::vector<flow_key> visits;    ///< TCP conversations that ended after a few packets.
};

class Triage {
public:
    /// With `settle`, nothing is left waiting. The caller may take from the result.
    Sorted& sort(const Sample& sample, Conversations& conversations, const Targets& targets,
                 bool settle);

    /// Of all the flows that were sorted so far.
    [[nodiscard]] ServiceMemory& services() { return services_; }

private:
    /// What is remembered of hosts, besides their conversations.
    enum class Sign : std::uint8_t { refusal, open_call, life };

    void begin(const Sample& sample, Second now, const Targets& targets, bool settle);
    void note_signs(std::span<const Flow> flows);
    void note_signs(const Flow& flow);
    void judge_flows(std::span<const Flow> flows, std::size_t first,
                     std::uint64_t weight_in_256ths);
    void judge(WeightedFlow flow, std::optional<Conversation> talk, bool may_wait);
    void judge_lookup(WeightedFlow flow, bool may_wait);
    void judge_fragments();
    void count_success(const WeightedFlow& flow, Conversation& talk);
    void judge_tcp(WeightedFlow& flow, const Conversation& talk, View view);
    void judge_udp(WeightedFlow& flow, const Conversation& talk, View view);
    void judge_portless(WeightedFlow& flow, const Conversation& talk, View view);
    void file(WeightedFlow& flow, bool waits);
    void note_service(const WeightedFlow& flow, bool is_certain);
    void note_request(const WeightedFlow& flow);

    [[nodiscard]] bool is_to_group(const flow_key& key) const;
    [[nodiscard]] bool may_have_lost_answer(const WeightedFlow& flow) const;
    bool has(Sign sign, const flow_key& key);
    static std::uint64_t hash_of(Sign sign, const flow_key& key);

    ServiceMemory services_;
    HashCache<> signs_{tuning::hint_lifetime, tuning::hint_lines};
    std::array<Second, 3> sign_expiry_{}; ///< Of the latest of each Sign.
    Sorted sorted_;
    Crowds judged_crowds_, waiting_crowds_;
    Time waiting_since_;
    struct Load {
        std::uint64_t flows = 0, bytes = 0;
    };
    std::optional<Load> honest_; ///< What `others` is a sample of.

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
    bool in_folded_ = false; ///< While a flood's sample is judged.
    View view_ = View::unknown;
    Thinning thinning_{0, 0, 0, 0};
    std::vector<Network> home_;
    std::vector<__be32> broadcasts_;
    FlowSample waited_, fragments_;
    Map<std::uint64_t, Fragmented> fragmented_; ///< By pair of hosts.
};

} // namespace weir::detect
