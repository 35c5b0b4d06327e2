// Each driver's counters as they stand after it has lost 100 packets, and the stack has discarded 7
// that weir counted. The shapes are those of the drivers in Linux 6.1 and 6.12.
#include "tests/unit/catch.hpp"

#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "user/source/link/driver.hpp"
#include "user/source/link/netlink.hpp"

using namespace weir;
using namespace weir::source;

namespace {

DropCounters zeroed(DropCounters counters) {
    counters.link = {};
    for (auto& [name, value] : counters.driver)
        value = 0;
    return counters;
}

DropCounters ena(std::uint64_t rx_dropped, std::uint64_t xdp_drops) {
    return {{.rx_dropped = rx_dropped},
            {{"queue_0_rx_xdp_drop", xdp_drops - 1},
             {"queue_1_rx_xdp_drop", 1},
             {"queue_0_rx_cnt", 9}}};
}

bool succeeds(std::vector<const char*> words) {
    words.push_back(nullptr);
    pid_t child = 0;
    int status = -1;
    if (posix_spawnp(&child, words[0], nullptr, nullptr, const_cast<char**>(words.data()),
                     environ) == 0)
        waitpid(child, &status, 0);
    return status == 0;
}

} // namespace

TEST_CASE("every driver's drops are counted, once") {
    const rtnl_link_stats64 missed{.rx_dropped = 7, .rx_missed_errors = 100};
    const std::vector<std::pair<std::string, DropCounters>> shapes{
        {"i40e", {missed}},
        {"bnxt_en", {missed}},
        {"e1000e", {missed}},
        {"igb", {{.rx_dropped = 7, .rx_fifo_errors = 100, .rx_missed_errors = 100}}},
        {"igc", {{.rx_dropped = 7, .rx_fifo_errors = 100, .rx_missed_errors = 60}}},
        {"ice",
         {{.rx_dropped = 67, .rx_missed_errors = 40},
          {{"rx_dropped", 60}, {"rx_dropped.nic", 40}, {"rx_bytes", 5}}}},
        {"iavf", {{.rx_dropped = 107}, {{"rx_discards", 100}, {"tx_discards", 3}}}},
        {"ixgbe",
         {{.rx_dropped = 7, .rx_missed_errors = 10},
          {{"rx_missed_errors", 10}, {"rx_no_dma_resources", 90}}}},
        {"mlx5_core",
         {{.rx_dropped = 37, .rx_missed_errors = 70},
          {{"rx_out_of_buffer", 70}, {"rx_discards_phy", 30}}}},
        {"vmxnet3", {{.rx_dropped = 7}, {{"pkts rx OOB", 100}, {"pkts rx err", 2}}}},
        {"gve",
         {{.rx_dropped = 7},
          {{"rx_no_buffers_posted[0]", 60},
           {"rx_no_buffers_posted[1]", 30},
           {"rx_skb_alloc_fail", 10},
           {"rx_dropped", 10},
           {"rx_dropped_pkt[0]", 10},
           {"rx_xdp_drop[0]", 5}}}},
        {"mana", {{.rx_dropped = 7}, {{"hc_rx_discards_no_wqe", 100}, {"rx_0_xdp_drop", 5}}}},
        {"unheard_of", {{.rx_dropped = 7, .rx_over_errors = 100, .rx_fifo_errors = 100}}},
        // These two have no other place, so what the stack discards cannot be told apart.
        {"idpf", {{.rx_dropped = 100}}},
        {"ena", {{.rx_dropped = 100}, {{"queue_0_rx_xdp_drop", 0}}}},
    };
    for (const auto& shape : shapes) {
        const auto& [driver, counters] = shape;
        CAPTURE(shape.first);
        CHECK(needs_driver_statistics(driver) == !counters.driver.empty());
        DropMeter meter;
        CHECK(meter.advance(driver, counters) == 0); // They were lost before weir came.
        CHECK(meter.advance(driver, zeroed(counters)) == 0);
        CHECK(meter.advance(driver, counters) == 100);
        CHECK(meter.advance(driver, counters) == 0);
        CHECK(meter.is_known());
    }
}

TEST_CASE("drops are unknown where a driver has no counter for a full ring") {
    const auto [driver, statistics] = GENERATE(table<std::string, DriverStatistics>({
        {"virtio_net", {}},
        {"hv_netvsc", {{"rx_no_memory", 0}, {"rx_comp_busy", 0}}},
        {"mana", {{"stop_queue", 0}, {"rx_0_packets", 9}}}, // As in Linux 6.1.
    }));
    DropMeter meter;
    meter.advance(driver, {{}, statistics});
    CHECK(meter.advance(driver, {{.rx_dropped = 7}, statistics}) == 0);
    CHECK_FALSE(meter.is_known());
}

TEST_CASE(
    "what --drop discards on ena is no loss, whether or not the driver counts it as dropped") {
    const std::uint64_t added = GENERATE(0, 1);
    DropMeter meter;
    std::uint64_t lost = meter.advance("ena", ena(added * 1000, 1000));
    for (std::uint64_t second = 1; second <= 10; ++second) {
        const std::uint64_t verdicts = second * 1'000'000;
        const std::uint64_t meanwhile = second % 2 * 50; // Between the two readings.
        lost += meter.advance("ena",
                              ena(added * verdicts + (second > 3 ? 100 : 0), verdicts + meanwhile));
    }
    CHECK(lost == 100);
}

TEST_CASE("a driver that does not answer for a second loses no drops") {
    DropMeter meter;
    meter.advance("iavf", {{}, {{"rx_discards", 500}}});
    CHECK(meter.advance("iavf", {}) == 0);
    CHECK(meter.is_known());
    CHECK(meter.advance("iavf", {{}, {{"rx_discards", 530}}}) == 30);
}

TEST_CASE("a real driver gives its name and its statistics", "[kernel]") {
    REQUIRE(unshare(CLONE_NEWNET) == 0);
    REQUIRE(succeeds({"ip", "link", "add", "near", "type", "veth", "peer", "name", "far"}));
    CHECK(driver_info("near").name == "veth");
    const DriverStatistics statistics = driver_statistics("near");
    CHECK(statistics.contains("rx_queue_0_xdp_drops"));
    CHECK(statistics.at("peer_ifindex") ==
          static_cast<unsigned>(find_interface("far").value().index));
    CHECK(driver_statistics("absent").empty());
}
