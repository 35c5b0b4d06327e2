#include "user/source/link/driver.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "user/common/fd.hpp"

namespace weir::source {
namespace {

/// The ioctl ignores our buffer's size, and a new queue can add statistics between two calls.
constexpr std::size_t spare_statistics = 16384;

bool ask_driver(const std::string& interface_name, void* command) {
    const Fd any(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    ifreq request{};
    interface_name.copy(request.ifr_name, IF_NAMESIZE - 1);
    request.ifr_data = static_cast<char*>(command);
    return ioctl(any.get(), SIOCETHTOOL, &request) == 0;
}

/// rx_dropped also counts packets that the stack had no use for, which weir did see. So a driver
/// that puts its losses there is asked for its own ethtool statistics instead.
struct OwnStatistics {
    std::string_view driver;
    std::array<std::string_view, 2> names; ///< "name" also stands for each queue's "name[0]".

    [[nodiscard]] bool has(std::string_view name) const {
        name = name.substr(0, name.find('['));
        return !name.empty() && std::ranges::count(names, name) > 0;
    }
};

constexpr std::array<OwnStatistics, 8> own_statistics{{
    {"gve", {"rx_no_buffers_posted", "rx_skb_alloc_fail"}},
    {"hv_netvsc", {"rx_no_memory"}},
    {"iavf", {"rx_discards"}},
    {"ice", {"rx_dropped", "rx_dropped.nic"}},
    {"ixgbe", {"rx_missed_errors", "rx_no_dma_resources"}},
    {"mana", {"hc_rx_discards_no_wqe"}}, // Linux 6.1 lacks it.
    {"mlx5_core", {"rx_out_of_buffer", "rx_discards_phy"}},
    {"vmxnet3", {"pkts rx OOB"}},
}};

/// When a guest's ring is full, the hypervisor drops the packet and counts it on its own side.
constexpr std::array<std::string_view, 2> drivers_blind_to_drops{"hv_netvsc", "virtio_net"};

const OwnStatistics* own_statistics_of(std::string_view driver) {
    const auto* found = std::ranges::find(own_statistics, driver, &OwnStatistics::driver);
    return found == own_statistics.end() ? nullptr : found;
}

std::uint64_t sum_of(const DriverStatistics& statistics, const auto& is_wanted) {
    std::uint64_t sum = 0;
    for (const auto& [name, value] : statistics)
        sum += is_wanted(name) ? value : 0;
    return sum;
}

std::uint64_t xdp_drops(const DropCounters& counters) {
    return sum_of(counters.driver,
                  [](std::string_view name) { return name.ends_with("_xdp_drop"); });
}

/// Some releases of ena add XDP_DROP verdicts to rx_dropped, so those are subtracted. If rx_dropped
/// is lower than the earlier count of verdicts, this release cannot be one of them.
std::uint64_t ena_drops(const DropCounters& now, const DropCounters& earlier) {
    const std::uint64_t dropped = now.link.rx_dropped;
    return dropped < xdp_drops(earlier) ? dropped : dropped - std::min(dropped, xdp_drops(now));
}

/// Whether a driver with these statistics counts the packets that it had no room for.
bool counts_drops(std::string_view driver, const DriverStatistics& statistics) {
    if (std::ranges::count(drivers_blind_to_drops, driver) > 0)
        return false;
    const OwnStatistics* own = own_statistics_of(driver);
    return own == nullptr ||
           std::ranges::any_of(statistics, [own](const auto& one) { return own->has(one.first); });
}

/// The drops since the driver last reset its counters. `earlier` is the reading before `now`.
std::uint64_t total_drops(std::string_view driver, const DropCounters& now,
                          const DropCounters& earlier) {
    const rtnl_link_stats64& link = now.link;
    if (const OwnStatistics* own = own_statistics_of(driver))
        return sum_of(now.driver, [own](std::string_view name) { return own->has(name); });
    if (driver == "ena")
        return ena_drops(now, earlier);
    if (driver == "idpf")
        return link.rx_dropped;
    if (driver == "igb" || driver == "igc") // The missed packets, and each queue's drops.
        return link.rx_fifo_errors;
    // One overrun may be given as a FIFO error, an over error, or both.
    return link.rx_missed_errors + std::max(link.rx_fifo_errors, link.rx_over_errors);
}

} // namespace

DriverInfo driver_info(const std::string& interface_name) {
    ethtool_drvinfo info{.cmd = ETHTOOL_GDRVINFO};
    ethtool_value flags{.cmd = ETHTOOL_GFLAGS};
    ask_driver(interface_name, &info);
    ask_driver(interface_name, &flags);
    return {info.driver, (flags.data & ETH_FLAG_RXVLAN) != 0, (flags.data & ETH_FLAG_LRO) != 0};
}

DriverStatistics driver_statistics(const std::string& interface_name) {
    ethtool_drvinfo info{.cmd = ETHTOOL_GDRVINFO};
    ask_driver(interface_name, &info);
    const std::size_t room = info.n_stats + spare_statistics;
    std::vector<char> name_bytes(sizeof(ethtool_gstrings) + room * ETH_GSTRING_LEN);
    std::vector<char> value_bytes(sizeof(ethtool_stats) + room * sizeof(__u64));
    auto* names = new (name_bytes.data()) ethtool_gstrings{ETHTOOL_GSTRINGS, ETH_SS_STATS};
    auto* values = new (value_bytes.data()) ethtool_stats{ETHTOOL_GSTATS};
    if (!ask_driver(interface_name, names) || !ask_driver(interface_name, values) ||
        names->len != values->n_stats)
        return {};

    DriverStatistics statistics;
    for (std::size_t i = 0; i < names->len; ++i) {
        const char* field = reinterpret_cast<const char*>(names->data) + i * ETH_GSTRING_LEN;
        std::string name(field, strnlen(field, ETH_GSTRING_LEN));
        statistics[name.erase(0, name.find_first_not_of(' '))] += values->data[i];
    }
    return statistics;
}

bool needs_driver_statistics(std::string_view driver) {
    return driver == "ena" || own_statistics_of(driver) != nullptr;
}

std::uint64_t DropMeter::advance(std::string_view driver, DropCounters now) {
    is_known_ = is_known_ || counts_drops(driver, now.driver);
    if (needs_driver_statistics(driver) && now.driver.empty())
        return 0; // It did not answer. The next reading makes up for it.
    const std::uint64_t total = total_drops(driver, now, earlier_.value_or(now));
    // A driver may reset its counters when it rebuilds its queues. ena's total also wavers, since
    // its two figures are read one after the other.
    const bool wavers =
        driver == "ena" && earlier_ && now.link.rx_dropped >= earlier_->link.rx_dropped;
    if (!earlier_ || (total < reported_ && !wavers))
        reported_ = total;
    earlier_ = std::move(now);
    const std::uint64_t fresh = total - std::min(total, reported_);
    reported_ += fresh;
    return fresh;
}

} // namespace weir::source
