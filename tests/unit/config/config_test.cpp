#include "tests/unit/catch.hpp"
#include "user/config/parse.hpp"
#include "user/lists/catalogue.hpp"

using namespace weir;
using namespace weir::config;
using namespace std::chrono_literals;

namespace {

Config parsed(std::string_view text) {
    return parse_config(text, "t");
}

Trigger trigger_of(const std::string& arguments) {
    return parsed("trigger \"t\" " + arguments + "\nbpf \"a.b\" \"c d\" \"tcp\"").triggers.at(0);
}

std::vector<std::string> texts_of(const std::vector<Network>& networks) {
    std::vector<std::string> texts;
    texts.reserve(networks.size());
    for (const Network& network : networks)
        texts.push_back(network.text());
    return texts;
}

using Texts = std::vector<std::string>;

} // namespace

TEST_CASE("nothing is on in an empty configuration") {
    const Config config = parsed("");
    CHECK_FALSE(config.needs_flows());
    CHECK(config.sets.empty());
    CHECK(config.warnings.empty());
}

TEST_CASE("the built-in configuration turns on every list, but for those about people") {
    const Config config = builtin_config();
    const ReportRequest request = lists::request_for(config);
    for (const List* list : lists::catalogue())
        CHECK(list->needs.empty() ==
              (request.rows.contains(list->path) && request.rows.at(list->path) > 0));
    CHECK(config.worms.enabled);
    REQUIRE(config.triggers.size() == 1);
    CHECK(config.triggers[0].rule == "floods > 0");
    CHECK(config.warnings.empty());
}

TEST_CASE("a unit holds for the sets opened after it, and bpf-noxtra leaves its set open") {
    const Config config = parsed(R"(bpf "a" "x" "tcp"
        bpf-packets
        bpf-noxtra
        bpf-next "y" "udp"
        bpf "x" "x" "arp"
        bpf-bytes
        cbpf "net" "c" "one" "192.0.2.77/24"
        cbpf "net" "c" "two" "2001:db8::/32")");
    REQUIRE(config.sets.size() == 3);
    CHECK(config.sets[0].unit == Unit::bytes);
    CHECK_FALSE(config.sets[0].counts_other);
    CHECK(config.sets[0].lines.at(1).origin == "t:4");
    CHECK(config.sets[1].unit == Unit::packets);
    CHECK(config.sets[1].counts_other);
    CHECK(config.sets[2].unit == Unit::bytes);
    CHECK(config.sets[2].lines.at(0).expression == "net 192.0.2.0/24");
    CHECK(config.sets[2].lines.at(1).expression == "net 2001:db8::/32");
}

TEST_CASE("a mask is told from the next address of a list") {
    const Config config =
        parsed("trusted 192.0.2.1 192.0.2.2 10.1.2.3 255.0.0.0 ::1 2001:db8::/32\n"
               "home 192.0.2.0/24\nhome 198.18.0.0 255.254.0.0\n"
               "topn_syn_homeip 10.9.9.9 255.0.0.0\ntopn_syn_homeip 172.16.0.1/12");
    CHECK(texts_of(config.trusted) ==
          Texts{"192.0.2.1/32", "192.0.2.2/32", "10.0.0.0/8", "::1/128", "2001:db8::/32"});
    CHECK(texts_of(config.home) == Texts{"192.0.2.0/24", "198.18.0.0/15", "172.16.0.0/12"});
}

TEST_CASE("directives imply one another in any order") {
    CHECK(lists::request_for(parsed("topn_ip 7")).rows.at("hosts") == 7U);
    CHECK(lists::request_for(parsed("topn_host 3\ntopn_ip 7")).rows.at("hosts") == 3U);
    CHECK(lists::request_for(parsed("topn_ip 7\ntopn_ip 500")).rows.at("flows.top") == 500U);
    CHECK(parsed("topn_syn_sort 0\ntopn_syn 5").syn_by_work_weight);
    CHECK(parsed("trigger \"w\" \"worms > 1\"").worms.enabled);
    CHECK_FALSE(parsed("home 10.0.0.0/8").worms.tworm_line);
    CHECK_FALSE(parsed("topn_syn_wormfile /tmp").worms.tworm_line);
    CHECK(parsed("home 10.0.0.0/8\ntopn_syn_wormfile /tmp").worms.tworm_line);
}

TEST_CASE("limits take their units") {
    const Config config = parsed("capture_limit 1.5GiB\nhistory_limit 20 MB\nkernel_memory 64m\n"
                                 "history_keep 30 d\nmax_flows 1000\nrecorder_packets 4096\n"
                                 "suspect_ports 1\nsuspect_addresses 2\nsuspect_sources 3\n"
                                 "topn_syn_wormdiff 4\ntworm_weight 5\ndecap VXLAN erspan");
    CHECK(config.capture_limit == 1'610'612'736);
    CHECK(config.history_limit == 20'000'000);
    CHECK(config.kernel_memory == 67'108'864);
    CHECK(config.history_keep == 720h);
    CHECK(config.max_flows == 1000);
    CHECK(config.recorder_packets == 4096);
    CHECK(config.suspects.ports == 1);
    CHECK(config.suspects.addresses == 2);
    CHECK(config.suspects.flood_sources == 3);
    CHECK(config.worms.difference == 4);
    CHECK(config.worms.least_weight == 5);
    CHECK(config.decap.standard == (TUNNEL_VXLAN | TUNNEL_ERSPAN));
}

TEST_CASE("the default kernel memory follows max_flows, and the tables follow the machine") {
    CHECK(parsed("max_flows 1000\n").kernel_memory == parsed("").kernel_memory);
    CHECK(parsed("max_flows 1000000\n").kernel_memory > parsed("").kernel_memory);
    CHECK(parsed("kernel_memory 64m\nmax_flows 1000000\n").kernel_memory == 64 << 20);

    // What Linux reports on machines with 512 MB, 1 GB and 2 GB.
    CHECK(shrinkage_for(470ULL << 20) == 32);
    CHECK(shrinkage_for(960ULL << 20) == 8);
    CHECK(shrinkage_for(1950ULL << 20) == 1);
}

TEST_CASE("a trigger's rule gives its metric and threshold") {
    const auto [rule, metric, threshold, in_bits] =
        GENERATE(table<std::string, std::string, double, bool>({
            {"a.b.c d > 10 Mbit/s", "", 1e7, true},
            {"a.b.c d>2.5kpps", "", 2500, false},
            {"total > 1 Gbit/s", "total", 1e9, true},
            {"total > 20k pps", "total", 2e4, false},
            {"drops > 0 pps", "drops", 0, false},
            {"flows > 5000/s", "flows", 5000, false},
            {"worms > 3 hosts", "worms", 3, false},
            {"scan.addresses > 200", "scan.addresses", 200, false},
            {"scan.ports > 1k", "scan.ports", 1000, false},
            {"SYN > 9", "syn", 9, false},
            {"udp.weight > 1M", "udp.weight", 1e6, false},
        }));
    const Trigger trigger = trigger_of('"' + rule + '"');
    CHECK(trigger.metric == metric);
    CHECK(trigger.threshold == threshold);
    CHECK(trigger.in_bits == in_bits);
    CHECK_FALSE(trigger.or_equal);
}

TEST_CASE("a trigger takes every option, and no shell reads its command") {
    const Trigger trigger = trigger_of(
        R"("a.b.c d >= 1 pps" for=2s cooldown=5m before=500ms after=3 )"
        R"(packets=9 snaplen=256 filter="udp port 53" exec="/bin/page $HOME; 'on call' '' #1" # note)");
    CHECK(trigger.line.set == "a.b");
    CHECK(trigger.line.label == "c d");
    CHECK(trigger.or_equal);
    CHECK(trigger.sustain == 2s);
    CHECK(trigger.cooldown == 5min);
    CHECK(trigger.before == 500ms);
    CHECK(trigger.after == 3s);
    CHECK(trigger.packets == 9U);
    CHECK(trigger.snaplen == 256);
    CHECK(trigger.filter == "udp port 53");
    CHECK(trigger.exec == Texts{"/bin/page", "$HOME;", "on call", "", "#1"});
}

TEST_CASE("Ourmon's triggers fire at their value, and the last of a kind holds") {
    const Config config = parsed("trigger_worm 1 1 /old\ntrigger_worm 60 1000 /worms\n"
                                 "trigger_topn_ip 2000 50 /flows\ndrop_trigger 7 5 /drops");
    REQUIRE(config.triggers.size() == 3);
    const Trigger& worm = config.triggers[0];
    CHECK_FALSE(worm.after); // It captures until it re-arms.
    CHECK(worm.threshold == 60);
    CHECK(worm.or_equal);
    CHECK(worm.packets == 1000U);
    CHECK(worm.directory == "/worms");
    CHECK(config.worms.enabled);
    CHECK(config.triggers[1].metric == "flows");
    CHECK(config.triggers[2].metric == "drops");
}

TEST_CASE("a refused name stays text when it is offered as a correction") {
    CHECK_THROWS_WITH(parsed("bpf \"\x0eorts\" \"a\" \"tcp\"\n"
                             "bpf-next \"b\" \"udp\"\n"
                             "trigger \"t\" \"ports.b > 1 pps\""),
                      ContainsSubstring("did you mean \\x0eorts.b?"));
}
