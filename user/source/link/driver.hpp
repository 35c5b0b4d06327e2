// Asks a device's driver for its features, and for the packets that it dropped for lack of room.
// Each driver counts those in a different place.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include <linux/if_link.h>

namespace weir::source {

struct DriverInfo {
    std::string name;
    bool strips_vlan_tags = false; ///< The NIC removes them before XDP sees the frame.
    bool has_lro = false;
};

using DriverStatistics = std::map<std::string, std::uint64_t, std::less<>>;

DriverInfo driver_info(const std::string& interface_name);

/// What `ethtool -S` prints, by name without its indent.
DriverStatistics driver_statistics(const std::string& interface_name);

struct DropCounters {
    rtnl_link_stats64 link{};
    DriverStatistics driver; ///< Read after `link`.
};

/// Whether a DropMeter looks at the driver's own statistics, which are dear to read.
bool needs_driver_statistics(std::string_view driver);

/// Turns readings of one device into the drops between them.
class DropMeter {
public:
    std::uint64_t advance(std::string_view driver, DropCounters now);
    /// False until a reading has included a counter of drops. Until then, a 0 from advance() does
    /// not mean that nothing was dropped.
    [[nodiscard]] bool is_known() const { return is_known_; }

private:
    bool is_known_ = false;
    std::optional<DropCounters> earlier_;
    std::uint64_t reported_ = 0;
};

} // namespace weir::source
