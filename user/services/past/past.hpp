// Triage looks at one conversation at a time, and says whether its receiver wanted it. This looks
// at all the flows of each service, and corrects triage by that service's past:
//
//     Triage says  But the service                              So the flows are
//     not wanted   always gets about as many of those           wanted
//     stray        has clients that would retry this often      wanted
//     unanswered   answers all of its clients                   a flood, even from one sender
//     wanted       gets far fewer, and hardly any like these    a flood of requests or connections
//
// unanswered.cpp has the first three rows, and answered.cpp has the last.
#pragma once

#include <functional>

#include "user/model/sample.hpp"
#include "user/services/memory.hpp"
#include "user/services/past/group.hpp"
#include "user/services/past/habits.hpp"

namespace weir::services {

/// One sample, as Past needs it.
struct Present {
    const Sample& sample;
    std::uint32_t now = 0; ///< In seconds.
    std::span<const Observation> observations;
    ServiceMemory& memory;
    std::uint64_t flood_rate = 0; ///< The packets a second that make a flood.
    /// Whether a host is known to be a flood's target. Nothing is learnt from the flows to such a
    /// host.
    std::function<bool(const analysis::HostKey&)> is_target;
};

/// What Past has noticed in one sample.
struct Surges {
    /// The servers whose floods only their past reveals, each with the state of its flood's flows.
    std::vector<std::pair<analysis::HostKey, ReplyState>> overrun;
    /// The servers that have far more requests than usual, sorted.
    std::vector<analysis::HostKey> crowded;
    /// One flow to each UDP service that usually gets datagrams and does not answer them.
    FlowSample unanswered_uses;
};

class Past {
public:
    /// Corrects the states of the flows, and learns from them.
    Surges weigh(const Present& present, FlowSample& stray, FlowSample& others);

private:
    /// What the trace has shown of one service in this sample.
    struct Traced {
        double forged = 0, queries = 0, unknown_names = 0;
    };

    void weigh_unanswered(std::uint64_t key, const Group& flows, bool is_one_port);
    [[nodiscard]] bool looks_honest(const Group& flows, bool is_one_port) const;
    [[nodiscard]] bool looks_like_service(const Group& flows, bool is_slow) const;
    void excuse_retries(const Group& flows) const;

    void read_observations();
    [[nodiscard]] bool is_reflected(const Group& answers, FlowSpan others) const;
    void weigh_answered(std::uint64_t key, const Group& flows);
    [[nodiscard]] bool is_flood(Trait trait, const Conduct& conduct, const Habit& habit,
                                const Service& service) const;

    [[nodiscard]] bool is_starting() const;
    [[nodiscard]] bool is_flooded(const Group& flows) const;
    [[nodiscard]] bool is_local(const WeightedFlow& flow) const;

    Habits habits_;
    std::uint32_t watched_ = 0; ///< How many samples have had traffic that was not stray.

    // These hold for one sample.
    const Present* present_ = nullptr;
    std::vector<Network> home_;
    double seconds_ = 1;
    double flood_ = 0; ///< The packets that make a flood in that time.
    analysis::Map<ServiceKey, Traced> traced_;
    /// The packets that triage did not find wanted, on the whole feed, by enum Vector.
    std::array<double, static_cast<std::size_t>(last_vector) + 1> unwanted_{};
    Surges surges_;
};

/// A flood has many times a service's usual traffic. At five times, one that grows is named before
/// it reaches ten.
inline constexpr double usual_factor = 5;

} // namespace weir::services
