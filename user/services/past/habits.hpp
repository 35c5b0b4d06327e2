// The part of the memory of services that is learnt from flows: how much traffic each service
// usually gets, and how its clients behave. Unlike ServiceMemory, it covers every protocol, and
// the services that never answer.
#pragma once

#include <bitset>

#include "user/analysis/memory.hpp"
#include "user/services/past/group.hpp"

namespace weir::services {

/// An amount that a service gets each second. It can at most double in seven minutes. So it keeps
/// up with the time of day, but a flood cannot raise it much by growing slowly.
class Level {
public:
    /// Takes the amount as usual at once. This is for the time in which there is no past yet.
    void assume(double amount, std::uint32_t now);
    /// Adds the amount of one second. The seconds since the last call count as empty.
    void follow(double amount, std::uint32_t now);

    /// The mean of the last ten minutes or so.
    [[nodiscard]] double usual() const { return usual_; }
    /// The highest that usual() has been in the last few days.
    [[nodiscard]] double peak() const { return peak_; }
    [[nodiscard]] std::uint32_t latest() const { return latest_; }

private:
    float usual_ = 0, peak_ = 0;
    std::uint32_t latest_ = 0;
};

/// The ways in which a flood's conversations can differ from those of real clients. None is
/// suspect by itself, since for each there are services whose clients are all like that.
enum class Trait : std::uint8_t {
    brief,   ///< It is one question over UDP, and nothing follows the answer.
    unknown, ///< It asks a DNS server, and its sender is a stranger.
    failing, ///< It asks a DNS server in a second in which most names do not exist.
    greedy,  ///< Its sender is a stranger, and makes many requests in each second.
    idle,    ///< It is a TCP connection that never makes a whole request.
};

inline constexpr std::size_t trait_count = static_cast<std::size_t>(Trait::idle) + 1;
using Traits = std::bitset<trait_count>;

/// Some flows to one service, in one sample.
struct Load {
    double packets = 0, conversations = 0;
    /// A conversation counts as one request, unless it is plain that each of its packets is one.
    double requests = 0;
    std::uint64_t seen = 0; ///< The same requests, without the weights of a flow sample.
};

/// What the clients of a service have done in one sample.
struct Conduct {
    Load all;
    std::array<Load, trait_count> by_trait{};
    /// The packets that would have each trait if all senders were strangers. Habits are learnt from
    /// these, so that a newcomer who does what the old clients do is not odd.
    std::array<double, trait_count> alike{};
    std::vector<Traits> traits; ///< For each flow.
};

struct Habit {
    Level unanswered;                ///< The packets that it gets and does not answer.
    Level packets, requests;         ///< Of the conversations that it does answer.
    std::uint32_t odd_stream_at = 0; ///< When it last got a stream that does not belong there.
    std::uint32_t since = 0;         ///< When it first answered.
    std::uint32_t lessons = 0;       ///< From how many samples `shares` have been learnt.
    std::array<float, trait_count> shares{}; ///< Each trait's usual share of those packets.

    /// Whether it has been watched for long enough to say what its clients are like.
    [[nodiscard]] bool is_known(std::uint32_t now) const;
};

/// Services are named by hashes, which the caller chooses.
class Habits {
public:
    /// `now` is in seconds, and `home` must last until the next call.
    void begin_sample(std::uint32_t now, double seconds, const std::vector<Network>& home);

    /// A service that is not remembered gets a blank habit. It is valid until the next call.
    Habit& of(std::uint64_t service) { return habits_.entry(service); }

    /// `flows` are those that the service has answered in this sample.
    Conduct conduct_at(std::uint64_t service, const Group& flows, bool names_fail);
    /// Adds that conduct to the service's habit.
    void learn(std::uint64_t service, const Group& flows, const Conduct& conduct);

private:
    bool is_stranger(std::uint64_t service, const WeightedFlow& flow);

    // Together these take about 11 MB if full.
    analysis::Memory<std::uint64_t, Habit> habits_{1 << 15, std::chrono::hours(72)};
    /// By a hash of the service and a sender: the second from which that sender is no stranger.
    analysis::Memory<std::uint64_t, std::uint32_t> clients_{1 << 16, std::chrono::hours(24)};
    const std::vector<Network>* home_ = nullptr;
    std::uint32_t now_ = 0;
    double seconds_ = 1;
};

} // namespace weir::services
