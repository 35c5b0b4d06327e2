#include <iterator>
#include <sstream>

#include "tests/unit/catch.hpp"
#include "tests/unit/rows.hpp"
#include "user/common/error.hpp"
#include "user/output/output.hpp"

using namespace weir;
using namespace weir::output;
using namespace weir::test;
using namespace std::chrono_literals;

namespace {

/// Every member is set, and figures differ, so that a key that is lost or swapped shows.
Report full_report() {
    const auto end = [](const char* host, std::uint16_t port) { return Endpoint{at(host), port}; };
    const Literals web{6, end("192.0.2.1", 443), end("198.51.100.9", 50000), Counter{300, 450000}};
    const Literals gre{47, end("192.0.2.3", 0), end("203.0.113.4", 0), Counter{2, 1200}};
    const Literals dns{17, end("2001:db8::53", 53), end("2001:db8::9", 40000), Counter{3, 900}};
    const Literals ping{1, end("192.0.2.8", 8), end("203.0.113.5", 0), Counter{10, 980}};
    const Address sweeper = at("198.51.100.7");
    const Literals worm{
        sweeper, 500, 1, 2, 40, 503, 44, 99, "WO", Signature{{445, 400}, {139, 100}}, 43};
    const Literals quiet{at("2001:db8::77"), 0, 0, 1, 0, 0, 1, 100, "W"};
    const Literals lost{at("203.0.113.9"),     62, 11780, 1, 200, 10, 2, 30, 3, 4,
                        Signature{{1434, 200}}};
    const auto scan = [](const char* path, int count) {
        return ranking(path, count + 1, {{at("192.0.2.1"), count}});
    };
    return {
        .sysname = "edge1",
        .start = Time(1'801'396'800s + 250ms),
        .length = 29'999'999'999ns,
        .sources = {{"eth1", "xdp", 9000, 5}, {"eth2", "tc", 700, 6}, {"eth3", "tc", 1, 1}},
        .exact = false,
        .totals = {{9701, 5'000'000'000}, {7, 8}, {9600, 752180}, 12, 13},
        .sets = {{"ports",
                  Unit::packets,
                  {{"ssh", "port 22", {25, 2500}}, {"web", "port 80", {6, 601}}},
                  {14, 148}}},
        .fixed =
            {{"tcp3", Unit::bytes, {{"80", "", {1, 1000}}, {"443", "", {2, 600000}}}, {3, 151180}},
             {"size",
              Unit::packets,
              {{"tiny", "", {8000, 1}},
               {"small", "", {600, 2}},
               {"med", "", {100, 3}},
               {"big", "", {300, 4}}}}},
        .lists = {ranking("flows.top", 812, {web, gre, dns}), ranking("flows.tcp", 600, {web}),
                  ranking("flows.udp", 210, {dns}), ranking("flows.icmp", 1, {ping}),
                  ranking("hosts", 19, {{at("192.0.2.1"), Counter{20, 21}, Counter{22, 23}}}),
                  ranking("ports.tcp", 620, {{443, 600000, 400, 350}, {50000, 470000, 300, 310}}),
                  ranking("ports.udp", 0, {}), ranking("syn", 57, {worm, quiet}),
                  ranking("worm_hosts", 2, {worm, quiet}), scan("scans.addresses", 250),
                  scan("scans.ports", 40), scan("scans.tcp_ports", 31), scan("scans.udp_ports", 9),
                  ranking("icmp_errors", 64, {lost}), ranking("udp_errors", 64, {lost}),
                  ranking("suspects", 1,
                          {{sweeper, "address-scan", "250 addresses, 40 refused", 250}})},
        .in_flows = {320, 452116},
        .unattributed = {17, 18},
        .worms = Worms{3, 1, 2, true},
        .irc = Irc{1, 4, 5, 20},
        .events = {{Time(1'801'396'801s), "start", "started"},
                   {Time(1'801'396'807s), "trigger", "sweep: by 2001:db8::1\npkts:0", "a.pcap"}},
        .warnings = {"a warning"},
    };
}

std::string json_of(const Report& report) {
    return format_report(report, {.format = Format::json});
}

} // namespace

TEST_CASE("mon.lite has Ourmon's spacing, and no colon out of place") {
    CHECK(format_report(full_report(), {.format = Format::monlite}) ==
          "sysname: edge1\n"
          "elog: ourmon restarted\n"
          "pkts: caught:9000 : drops:5: caught2:701 : drop2:7\n"
          "fixed_tcp3: 80:1000 : 443:600000 : xtra:151180:\n"
          "fixed_size: tiny:8000 : small:600 : med:100 : big:300:\n"
          "bpf:ports:1:2:ssh:25:web:6:xtra:14\n"
          "topn_ip : 812 : 192.0.2.1.443->198.51.100.9.50000(tcp): 450000 : "
          "192.0.2.3.0->203.0.113.4.0(47): 1200 : \n"
          "topn_ip6 : 812 : [2001:db8::53].53->[2001:db8::9].40000(udp): 900 : \n"
          "topn_tcp : 600 : 192.0.2.1.443->198.51.100.9.50000: 450000 : \n"
          "topn_udp : 210 : \n"
          "topn_udp6 : 210 : [2001:db8::53].53->[2001:db8::9].40000: 900 : \n"
          "topn_icmp : 1 : 192.0.2.8.8->203.0.113.5.0: 980 : \n"
          "#hs_stat: 0: 0: bfirst: bother: bmiss: coll: insert: fcount:\n"
          "hs_stat: 0: 0: 0: 0: 0: 0: 812: 0:\n"
          "ircstats: 1: 4: 5: 20:\n"
          "syn_list: 57 : 198.51.100.7:500:1:2:40:503:44:43:2:445,400,139,100,:\n"
          "syn_list6: 57 : [2001:db8::77]:0:0:1:0:0:1:0:0::\n"
          "tworm: 3: 1: 2:\n"
          "elog: sweep, by 2001.db8..1\\x0apkts.0\n"
          "icmperror_list: 64 : 203.0.113.9:62:1:200:2:30:3:4:\n"
          "udperror_list: 64 : 203.0.113.9:11780:200:10:30:2:1:1434,200,:\n"
          "tcp_ports: 620 : 443:600000:400:350 : 50000:470000:300:310 : \n"
          "udp_ports: 0 : \n"
          "ip_scan: 251 : 192.0.2.1 : 250 : \n"
          "ip_portscan: 41 : 192.0.2.1 : 40 : \n"
          "tcp_portscan: 32 : 192.0.2.1 : 31 : \n"
          "udp_portscan: 10 : 192.0.2.1 : 9 : \n"
          "time:1801396800:30:\n");
    CHECK(format_tcpworm(full_report()) ==
          "198.51.100.7:500:1:2:40:503:44:43:2:445,400,139,100,:\n");
}

TEST_CASE("a report comes back whole from its JSON") {
    const Report report = full_report();
    const Report again = parse_json_report(json_of(report));
    CHECK(json_of(again) == json_of(report));
    // These read the members themselves, and so notice one that the JSON lacks.
    for (const FormatOptions& options :
         {FormatOptions{.format = Format::monlite}, {.brief = false}})
        CHECK(format_report(again, options) == format_report(report, options));
    CHECK(format_tcpworm(again) == format_tcpworm(report));
    CHECK(again.start == report.start);
    CHECK(again.length == report.length);
    CHECK(again.sets.at(0).lines.at(0).expression == "port 22");
    CHECK(again.events.at(1).file == "a.pcap");
    CHECK(again.rows("suspects")[0].count("count") == 250);
    CHECK(again.warnings == report.warnings);
}

TEST_CASE("every column of every list comes back from JSON") {
    const Report report = report_with_every_list(at("192.0.2.1"));
    const Report again = parse_json_report(json_of(report));
    REQUIRE(again.lists.size() == lists::catalogue().size());
    for (const List* list : lists::catalogue())
        for (const Column& column : list->columns) // JSON has only the quantiles of a histogram.
            if (column.kind != Column::Kind::delays && column.kind != Column::Kind::internal &&
                column.applies == nullptr)
                CHECK(again.rows(list->path)[0].at(column) ==
                      report.rows(list->path)[0].at(column));
}

TEST_CASE("a list that is off stays off, and keys may be missing or unknown") {
    const Report off = parse_json_report(json_of({}));
    CHECK(off.lists.empty());
    CHECK_FALSE(off.worms);

    const Report sparse =
        parse_json_report(R"({"schema":1,"sources":["eth0"],"later":[],"hosts":[{"host":"::1"}]})");
    CHECK(sparse.sources.at(0).name == "eth0");
    CHECK(sparse.lists.at(0).count == 1);
}

TEST_CASE("damaged JSON is an Error") {
    for (const std::string keys :
         {R"("start":"soon")", R"("start":"9999-01-01T00:00:00Z")", R"("seconds":-1)",
          R"("hosts":{})", R"("hosts":[{"host":"me"}])", R"("total":{"bytes":-1})",
          R"("flows":{"top":[{"sport":65536}]})", R"("exact":"yes")"})
        CHECK_THROWS_AS(parse_json_report(R"({"schema":1,"sources":[],)" + keys + "}"), Error);
    CHECK_THROWS_AS(parse_json_report(R"({"schema":2,"sources":[]})"), Error);
    const std::string whole = json_of(full_report());
    CHECK_THROWS_AS(parse_json_report(whole.substr(0, whole.size() / 2)), Error);
}

TEST_CASE("text stays text in every format") {
    Report report;
    report.sources = {{"\x1b[2J\xff"}};
    report.events = {{{}, "=1+1", " @a,\"b\"\x1b\xc2\x9b"}};
    CHECK_THAT(json_of(report), ContainsSubstring(R"(["\u001b[2J\ufffd"])"));
    CHECK_THAT(json_of(report), ContainsSubstring(R"(\u001b\u009b)"));
    CHECK(format_report(report, {}).find_first_of("\x1b\x9b\xff") == std::string::npos);
    CHECK(format_report(report, {.format = Format::csv, .list = "events"}) ==
          "time,kind,text,file\n"
          R"(1970-01-01T00:00:00.000Z,'=1+1,"' @a,""b""\x1b\xc2\x9b",)"
          "\n");
}

TEST_CASE("every list can be had in every format that holds one") {
    const Report report = report_with_every_list(at("192.0.2.1"));
    for (const std::string& list : list_names()) {
        CAPTURE(list);
        CHECK_THAT(format_report(report, {.list = list}), ContainsSubstring("\n\n"));
        CHECK_THAT(format_report(report, {.format = Format::csv, .list = list}),
                   ContainsSubstring(","));
        CHECK_THAT(format_report(report, {.format = Format::json, .list = list}),
                   ContainsSubstring('"' + list.substr(list.find('.') + 1) + "\":["));
    }
    CHECK_THROWS_WITH(format_report({}, {.list = "syn"}), ContainsSubstring("topn_syn"));
    CHECK_THROWS_AS(format_report(report, {.list = "sin"}), UsageError);
}

TEST_CASE("a column that a list gains comes last in CSV, even after the time") {
    List longer = *lists::find("scans.ports");
    longer.first_columns = longer.columns.size();
    longer.columns.push_back({.tag = 3, .key = "new"});
    const Report report{.lists = {{&longer, 1, {longer.blank_row()}}}};
    CHECK(format_report(report, {.format = Format::csv, .list = "scans.ports", .series = true}) ==
          "host,count,start,seconds,new\n0.0.0.0,0,1970-01-01T00:00:00.000Z,0.0,0\n");
}

// If this fails because a list has gained a column, set that list's `first_columns`.
TEST_CASE("in CSV, the time of a released list follows the column that it followed then") {
    const std::map<std::string, std::string> last_columns{
        {"conversations", "down.bytes"}, {"sites", "down.bytes"},
        {"processes", "received.bytes"}, {"flows.top", "bytes"},
        {"flows.tcp", "bytes"},          {"flows.udp", "bytes"},
        {"flows.icmp", "bytes"},         {"hosts", "received.bytes"},
        {"pairs", "received.bytes"},     {"ports.tcp", "as_destination"},
        {"ports.udp", "as_destination"}, {"syn", "icmp"},
        {"worm_hosts", "icmp"},          {"scans.addresses", "count"},
        {"scans.ports", "count"},        {"icmp_errors", "ports"},
        {"udp_errors", "ports"},         {"suspects", "count"}};
    const Report report = report_with_every_list(at("192.0.2.1"));
    for (const auto& [list, column] : last_columns)
        CHECK_THAT(format_report(report, {.format = Format::csv, .list = list, .series = true}),
                   ContainsSubstring("," + column + ",start,seconds"));
}

TEST_CASE("a narrow table leaves out a figure for both directions or for neither") {
    const Report report = report_with_every_list(at("192.0.2.1"));
    for (std::size_t width = 60; width < 120; ++width) {
        const std::string table = format_report(report, {.list = "conversations", .width = width});
        CHECK((table.find("UP PKTS") == std::string::npos) ==
              (table.find("DOWN PKTS") == std::string::npos));
    }
}

TEST_CASE("a table fits a narrow terminal, and keeps every count and word") {
    Report report = full_report();
    report.lists.back().rows.at(0).values.at(2) =
        "SYNs to 250 addresses on port 445, of which 40 were "
        "refused and 208 never answered: work weight 99%";
    const auto table_within = [&](std::size_t width, const char* list) {
        return format_report(report, {.list = list, .width = width});
    };
    const auto widest_row = [](const std::string& table) {
        std::istringstream lines(table.substr(table.find("\n\n")));
        std::size_t widest = 0;
        for (std::string line; std::getline(lines, line);)
            widest = std::max(widest, line.size());
        return widest;
    };
    const auto words_of = [](const std::string& table) {
        std::istringstream text(table);
        return std::vector<std::string>(std::istream_iterator<std::string>(text), {});
    };

    for (const char* list : {"suspects", "flows.top"}) {
        CHECK(widest_row(table_within(0, list)) > 72);
        CHECK(widest_row(table_within(72, list)) <= 72);
        CHECK(table_within(20, list) == table_within(0, list));
    }
    CHECK(words_of(table_within(72, "suspects")) == words_of(table_within(0, "suspects")));
    CHECK_THAT(table_within(72, "flows.top"), ContainsSubstring("300   450k"));
}

TEST_CASE("a table says what limits its figures") {
    const std::string table = format_report(full_report(), {});
    for (const char* words :
         {"Not exact", "(unattributed)", "3 of about 812", "Dropped    12 packets"})
        CHECK_THAT(table, ContainsSubstring(words));
}
