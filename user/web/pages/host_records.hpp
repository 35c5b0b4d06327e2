// All that the history's digests say of each host.
#pragma once

#include <bitset>

#include "user/history/reader.hpp"
#include "user/web/baselines/baseline.hpp"
#include "user/web/pages/links.hpp"

namespace weir::web {

struct HostRecord {
    struct Peer {
        Address address;
        Counter sent{}, received{}; ///< By the host.
    };
    struct Hour {
        std::size_t step = 0;
        std::uint64_t bytes = 0;
    };
    static constexpr std::size_t most_peers = 5;

    Address address;
    Counter sent{}, received{};
    std::uint64_t error = 0;          ///< As in Row.
    std::int64_t first = 0, last = 0; ///< It was active between these, in Unix seconds.
    std::vector<Hour> hours;          ///< Oldest first.
    std::vector<Peer> peers;          ///< The busiest first.
    std::uint64_t peer_count = 0;
};

/// The hosts of one file, by address.
struct HostFile {
    /// A week of spoofed addresses would otherwise fill the disk.
    static constexpr std::size_t most_hosts = 2000;

    std::vector<HostRecord> hosts;
    bool is_cut = false; ///< Whether quieter hosts are left out.
};

struct HostQuery {
    std::bitset<host_files> files;
    std::vector<Address> suspects; ///< These are wanted however quiet they are.
    Steps hours;
};

/// One for each file. Only those that were asked for are whole.
std::vector<HostFile> read_hosts(const history::Reader& history, const HostQuery& query);

} // namespace weir::web
