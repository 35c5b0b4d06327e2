// The lists of a report, each drawn from the whole of a window's flows.
#pragma once

#include "user/analysis/flow_store.hpp"
#include "user/model/report.hpp"

namespace weir::analysis {

/// What a report is to hold.
struct Request {
    const Config& config;
    Lists lists; ///< The configuration's, with the caller's number of rows.
    std::optional<HostKey> host;
    std::vector<Network> home;

    [[nodiscard]] bool covers(const HostKey& other) const { return !host || other == *host; }
    [[nodiscard]] bool covers(const Flow& flow) const {
        return !host || HostKey::source(flow) == *host || HostKey::destination(flow) == *host;
    }
};

FlowLists list_flows(const FlowStore& store, const Request& request, std::size_t rows);
PortLists list_ports(const FlowStore& store, const Request& request, std::size_t rows);

/// Fills in the lists that have a row for each host: hosts, SYN tuples, worms, scans, errors and
/// suspects.
void list_hosts(const FlowStore& store, const Request& request, Report& report);

inline bool within(const std::vector<Network>& networks, const Address& host) {
    return std::ranges::any_of(networks, [&](const Network& net) { return net.contains(host); });
}

} // namespace weir::analysis
