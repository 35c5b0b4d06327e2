#include "tests/unit/analysis/samples.hpp"
#include "tests/unit/catch.hpp"
#include "user/analysis/periods.hpp"

using namespace weir;
using namespace weir::analysis;
using namespace weir::test;
using namespace std::chrono_literals;

namespace {

Sample sample_of_lines(const std::vector<FilterLine>& lines) {
    const Config config{.sets = {{.name = "set", .lines = lines}}};
    Sample sample = sample_at(std::make_shared<const Config>(config), 0);
    sample.sets = {{std::vector(lines.size(), Counter{1, 60}), {1, 60}}};
    return sample;
}

Sample sample_of_flows(const ConfigPtr& config, int second, std::uint32_t first,
                       std::uint32_t count) {
    Sample sample = sample_at(config, second);
    for (std::uint32_t i = first; i < first + count; ++i)
        add_flow(sample, PROTO_UDP, {1000 + i, 4000}, {1, 53});
    return sample;
}

struct Collector {
    std::vector<Report> reports;
    Periods periods{30s,
                    [this](const Window& window) { reports.push_back(lists::report_of(window)); }};
};

} // namespace

TEST_CASE("a line keeps its counts while its set, label and expression stay") {
    Window window;
    window.add(sample_of_lines({{"web", "port 80"}, {"ssh", "port 22"}, {"gone", "arp"}}));
    window.add(sample_of_lines({{"new", "ip6"}, {"ssh", "port 2222"}, {"web", "port 80"}}));

    const SetReport set = lists::report_of(window).sets.at(0);
    REQUIRE(set.lines.size() == 3);
    CHECK(set.lines[0].traffic.packets == 1);
    CHECK(set.lines[1].traffic.packets == 1);
    CHECK(set.lines[2].traffic.packets == 2);
    CHECK(set.other.packets == 2);
}

TEST_CASE("traffic from before the lists were turned on is unattributed") {
    Sample unlisted = sample_at(std::make_shared<const Config>(), 0);
    unlisted.totals.ip = {5, 300};
    Window window;
    window.add(unlisted);
    CHECK(lists::report_of(window).exact);

    window.add(sample_of_flows(config_with_lists(), 1, 0, 1));
    CHECK_FALSE(lists::report_of(window).exact);
    CHECK(lists::report_of(window).unattributed == Counter{5, 300});
}

TEST_CASE("warnings are said once and events are bounded") {
    Sample sample = sample_at(std::make_shared<const Config>(Config{.warnings = {"old"}}), 0);
    sample.warnings = {"old", "cut short"};
    sample.events.resize(700);
    Window window;
    window.add(sample);
    window.add(sample);

    const Report report = lists::report_of(window);
    CHECK(report.events.size() == 1000);
    CHECK(report.warnings ==
          std::vector<std::string>{"old", "cut short",
                                   "only the first 1000 of 1400 events are listed"});
}

TEST_CASE("a window is exact up to 16 times max_flows, however often keys repeat") {
    const ConfigPtr config = config_with_lists(10);
    Window window;
    for (int second = 0; second < 32; ++second)
        window.add(sample_of_flows(config, second, second % 16 * 10, 10));
    CHECK(lists::report_of(window).exact);
    CHECK(window.flows().size() == 160);

    window.add(sample_of_flows(config, 32, 160, 1));
    const Report report = lists::report_of(window, {.top = 0});

    CHECK_FALSE(report.exact);
    CHECK(listed(report.exact_except) == "0.0.0.1");
    CHECK(window.flows().empty());
    CHECK(report.in_flows + report.unattributed == report.totals.ip);
}

TEST_CASE("a flood that only a window finds too large hides nothing else") {
    const ConfigPtr config = config_with_lists(1000);
    Window window;
    for (int second = 0; second < 60; ++second) {
        Sample sample = sample_of_flows(config, second, second * 900, 900);
        for (std::uint32_t i = 0; i < 20; ++i)
            add_flow(sample, PROTO_UDP, {(i + 1) << 24, 4000}, {(second + 1U) << 20, 53});
        window.add(sample);
    }
    CHECK(listed(window.exact_except()) == "0.0.0.1");
    CHECK(std::ranges::count(window.flows(), address_of(1), &Flow::destination) == 0);
    CHECK(window.flows().size() == 60 * 20); // Once known, the flood is given no more rows.
    CHECK(window.unattributed().packets == 60 * 900);

    const Flood& flood = window.store().floods.at(0);
    CHECK(flood.traffic() == window.unattributed());
    CHECK(flood.sample.size() == FLOOD_SAMPLES);
}

TEST_CASE("flows with no narrow side leave a window with its heaviest rows") {
    Sample sample = sample_at(config_with_lists(100), 0);
    for (std::uint32_t i = 1; i <= 2000; ++i)
        add_flow(sample, PROTO_UDP, {i << 20, 4000}, {~i << 20, 53}, {.packets = 1, .bytes = i});
    Window window;
    window.add(sample);

    CHECK_FALSE(window.exact());
    CHECK(window.exact_except().empty());
    REQUIRE(window.flows().size() == 100);
    CHECK(std::ranges::all_of(window.flows(),
                              [](const Flow& flow) { return flow.tally.bytes > 1900; }));
}

TEST_CASE("a report on one host leaves the others out") {
    Window window;
    window.add(sample_of_flows(config_with_lists(), 0, 0, 5));
    const Report report = lists::report_of(window, {.host = Network::of(address_of(1002))});

    const auto flows = report.rows("flows.top");
    REQUIRE(flows.size() == 1);
    CHECK(flows[0].endpoints().front().address == address_of(1002));
    CHECK(report.list("hosts")->count == 1);
    CHECK(report.list("ports.udp")->rows.at(0).count("bytes") == 60);
}

TEST_CASE("live periods end on the clock despite jitter") {
    Collector collector;
    const ConfigPtr config = config_with_lists();
    for (int second = 10; second < 90; ++second) {
        Sample sample = sample_at(config, second);
        sample.start += second % 2 == 0 ? 300us : -300us;
        collector.periods.add(sample);
        CHECK(collector.reports.size() == static_cast<std::size_t>(second + 1) / 30);
    }
    collector.periods.finish();
    REQUIRE(collector.reports.size() == 3);
    CHECK(collector.reports[0].length == 20s);
    CHECK(collector.reports[2].length == 30s);
}

TEST_CASE("a file's periods include its quiet seconds, between its first and last packet") {
    Collector collector;
    for (const int second : {10, 45, 50 * 86400 + 7}) {
        Sample sample = sample_at(config_with_lists(), second);
        sample.replayed = true;
        collector.periods.add(sample);
    }
    collector.periods.finish();

    const std::vector<Report>& reports = collector.reports;
    REQUIRE(reports.size() == 3);
    CHECK((reports[0].start == origin + 10s && reports[0].length == 20s));
    CHECK((reports[1].start == origin + 30s && reports[1].length == 30s));
    CHECK((reports[2].start == origin + 50 * 24h && reports[2].length == 8s));
}

TEST_CASE("periods are the same if another thread adds their samples") {
    Collector here, there;
    for (int second = 25; second < 65; ++second) {
        const auto sample = std::make_shared<const Sample>(
            sample_of_flows(config_with_lists(), second, 100 * second, 3000));
        here.periods.add(*sample);
        there.periods.add(sample);
        REQUIRE(there.reports.size() == here.reports.size());
    }
    here.periods.finish();
    there.periods.finish();

    REQUIRE(there.reports.size() == 3);
    for (std::size_t i = 0; i < there.reports.size(); ++i) {
        CHECK(there.reports[i].totals.ip.packets == here.reports[i].totals.ip.packets);
        CHECK(there.reports[i].list("flows.top")->count ==
              here.reports[i].list("flows.top")->count);
    }
}

TEST_CASE("a packed flow comes back as it was, and one that is too large stays unpacked") {
    const flow_key ipv4{{1}, {2}, 40000, 443, PROTO_TCP, FLOW_IPV4};
    const flow_key ipv6{{1, 2, 3, 4}, {5, 6, 7, 8}, 53, 40000, PROTO_UDP, FLOW_IPV6};
    const auto [key, tally, fits] = GENERATE_COPY(table<flow_key, flow_tally, bool>({
        {ipv4, {9, 900, 3, 1, 2, 4, SEEN_SYN | SEEN_SYNACK | SEEN_RST}, true},
        {ipv4, {.packets = 1, .bytes = 60, .l3_bytes = 46}, true},
        {ipv6, {.packets = INT32_MAX, .bytes = INT32_MAX}, true},
        {ipv4, {.packets = 1 << 22, .bytes = 1ULL << 32}, false},
        {ipv4, {.packets = 70'000, .bytes = 4'200'000, .syn = 70'000}, false},
    }));
    Flow flow{key, tally};
    flow.add_role(EndRole::server);

    PackedFlows packed;
    std::vector<Flow> flows = packed.add({&flow, 1});
    CHECK(flows.empty() == fits);
    packed.unpack(flows);
    REQUIRE(flows.size() == 1);
    CHECK(std::memcmp(flows.data(), &flow, sizeof flow) == 0);
}

TEST_CASE("recent samples cover their span, and survive a clock that is set back") {
    RecentSamples recent(10s, SIZE_MAX);
    const ConfigPtr config = config_with_lists();
    for (int second = 100; second < 130; ++second)
        recent.add(std::make_shared<const Sample>(sample_at(config, second)));
    CHECK(recent.samples().size() == 10);

    recent.add(std::make_shared<const Sample>(sample_at(config, 0)));
    CHECK(recent.samples().size() == 1);
}

TEST_CASE("short of memory, recent samples lose a flood's rows before any others") {
    RecentSamples recent(120s, std::size_t{5} << 20);
    const ConfigPtr config = config_with_lists();
    for (int second = 0; second < 5; ++second) {
        Sample sample = sample_of_flows(config, second, 0, 80'000);
        for (std::uint32_t i = 1; i <= 3000; ++i)
            add_flow(sample, PROTO_UDP, {i << 20, 4000}, {~i << 20, 53});
        recent.add(std::make_shared<const Sample>(std::move(sample)));
    }

    CHECK(listed(report_of(recent).exact_except) == "0.0.0.1");
    CHECK(recent.samples().front()->rows() == 3000);
    CHECK(recent.samples().back()->rows() == 83'000);
}

TEST_CASE("short of memory, recent samples are thinned before any is dropped") {
    RecentSamples recent(120s, std::size_t{2} << 20);
    const ConfigPtr config = config_with_lists();
    for (int second = 0; second < 10; ++second)
        recent.add(std::make_shared<const Sample>(sample_of_flows(config, second, 0, 8192)));

    REQUIRE(recent.samples().size() == 10);
    CHECK(recent.samples().front()->folded);
    CHECK_FALSE(recent.samples().back()->folded);
    CHECK(report_of(recent).totals.ip.packets == 81920);
}
