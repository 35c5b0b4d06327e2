#pragma once

#include <map>
#include <set>

#include "user/services/observation.hpp"

namespace weir::detect {

/// The attempts that have failed since the last success, at one service or along one path.
struct Streak {
    /// A count of clients or servers stops here, which bounds the memory.
    static constexpr std::size_t most_hosts = 100;

    /// Maps each second that had a failure to the start of that attempt. Only the first two such
    /// seconds and the latest four are kept.
    std::map<Time, Time> seconds;
    std::set<Address> clients, servers;
    Time shared_since; ///< When the second client first failed.
    std::uint64_t refused = 0, unanswered = 0;
    std::uint64_t traced = 0; ///< Those of them that weir saw, and did not only estimate.
    /// All were DNS's own errors. One broken name gives those, however sound the server is.
    bool has_only_errors = true;
    std::string site;

    void add(const services::Observation& failure);

    [[nodiscard]] bool empty() const { return seconds.empty(); }
    [[nodiscard]] Time first() const { return seconds.begin()->second; }
    [[nodiscard]] std::uint64_t attempts() const { return refused + unanswered; }
    /// Whether it is more than a restart, or than one client's bad luck.
    [[nodiscard]] bool is_outage() const;
};

} // namespace weir::detect
