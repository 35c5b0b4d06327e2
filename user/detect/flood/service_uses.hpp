// Remembers which services each host uses, so that a flood's filter can spare even the rare ones.
#pragma once

#include "user/detect/targets.hpp"

namespace weir::detect {

/// A host may ask its time server twice an hour, and no flow sample of the last 30 s would show
/// that. So this keeps one entry for each host and service, until it needs the room.
///
/// It leaves out TCP, since weir assumes that every TCP port is in use (see filter/harm.cpp).
class ServiceUses {
public:
    /// `home` decides whose entries are kept when room is short.
    void begin_sample(Second now, std::vector<Network> home);

    /// Notes a flow that its receiver asked for or answered.
    void add(const WeightedFlow& flow);
    /// Notes a flow that looks honest but may be the start of a flood, such as a ping or syslog.
    /// Only the first such flow is kept for each service, so that the lengths of a flood's packets
    /// are not taken for those of the service.
    void add_tentative(const WeightedFlow& flow);
    /// Forgets the tentative entries that were made since the floods at these new targets began.
    void forget_onset(std::span<const Target> found);

    /// Fills in Attack::services.
    void describe(const Targets& targets, std::span<Finding> floods) const;

private:
    enum class State : std::uint8_t { unused, tentative, certain };
    struct Entry {
        ServiceUse use;
        Second seen = 0;
        State state = State::unused;
        bool at_home = false;
    };

    /// Null if there is no room for it.
    Entry* entry_for(const ServiceUse& use);

    Map<std::uint64_t, Entry> entries_; ///< By a hash of the host and the service.
    std::vector<Network> home_;
    Second now_ = 0;
};

} // namespace weir::detect
