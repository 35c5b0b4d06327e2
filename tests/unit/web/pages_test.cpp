#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tests/unit/catch.hpp"
#include "user/lists/catalogue.hpp"
#include "user/web/log.hpp"
#include "user/web/pages/links.hpp"

using namespace weir;
using namespace weir::web;
using namespace std::chrono_literals;

namespace {

/// The kinds in these tests are made up, since the pages must not know any by name.
LogEntry incident(const char* kind, const char* host, std::uint64_t packets, bool is_open = false) {
    Row row = lists::find("incidents")->blank_row();
    row.at("host") = Address::parse(host).value();
    row.at("kind") = kind;
    row.at("packets") = packets;
    row.at("end") = is_open ? Moment() : Time();
    return entry_for(row);
}

LogEntry firing(const char* trigger, const char* file = "") {
    return entry_for(Event{.kind = "trigger", .text = "on", .file = file, .trigger = trigger});
}

/// Entry N happens in second N. Returns those that the front page shows, each with its repeats.
std::string front_page_of(Log log) {
    for (std::int64_t second = 0; LogEntry & entry : log)
        entry.start = entry.end = second++;
    std::vector<std::string> rows;
    for (const LogEntry& entry :
         most_notable(without_repeats(log), 4, {Network::parse("192.0.2.0/24").value()}))
        rows.push_back(std::to_string(entry.start) + std::string(entry.repeats, '+'));
    return fmt::format("{}", fmt::join(rows, " "));
}

} // namespace

TEST_CASE("the front page chooses its rows") {
    const auto [what, log, shown] = GENERATE(table<const char*, Log, std::string>({
        {"the largest stands for its repeats",
         {incident("a", "192.0.2.1", 5), incident("a", "192.0.2.1", 900),
          incident("a", "192.0.2.1", 7)},
         "1++"},
        {"an open incident keeps its row",
         {incident("a", "192.0.2.1", 900), incident("a", "192.0.2.1", 7, true)},
         "0 1"},
        {"another kind or host is no repeat",
         {incident("a", "192.0.2.1", 1), incident("b", "192.0.2.1", 1),
          incident("a", "192.0.2.2", 1)},
         "0 1 2"},
        {"many of one kind hide no other",
         {incident("a", "192.0.2.1", 50), incident("a", "192.0.2.2", 10),
          incident("a", "192.0.2.3", 40), incident("a", "192.0.2.4", 30),
          incident("a", "192.0.2.5", 20), incident("b", "192.0.2.6", 1)},
         "0 2 3 5"},
        {"each kind has a row, however many there are",
         {incident("a", "192.0.2.1", 1), incident("a", "192.0.2.2", 2),
          incident("b", "192.0.2.1", 1), incident("c", "192.0.2.1", 1),
          incident("d", "192.0.2.1", 1), incident("e", "192.0.2.1", 1)},
         "1 2 3 4 5"},
        {"a suspect at home comes before larger ones outside",
         {incident("a", "192.0.2.1", 1), incident("a", "198.18.0.1", 10),
          incident("a", "198.18.0.2", 20), incident("a", "198.18.0.3", 30),
          incident("a", "198.18.0.4", 40)},
         "0 2 3 4"},
        {"incidents hide no trigger",
         {firing("t"), incident("a", "192.0.2.1", 1), incident("a", "192.0.2.2", 1),
          incident("a", "192.0.2.3", 1), incident("a", "192.0.2.4", 1)},
         "0 1 2 3 4"},
        {"the latest firing with a capture stands for its trigger",
         {firing("t", "a.pcap"), firing("t", "b.pcap"), firing("t"), firing("u")},
         "1++ 3"},
    }));
    INFO(what);
    CHECK(front_page_of(log) == shown);
}

TEST_CASE("addresses and networks link to their pages") {
    const auto [text, markup] = GENERATE(table<std::string, std::string>({
        {"at 192.0.2.7.", R"(at <a href="hosts-7.html#192.0.2.7">192.0.2.7</a>.)"},
        {"192.0.2.7:53", R"(<a href="hosts-7.html#192.0.2.7">192.0.2.7</a>:53)"},
        {"192.0.2.0/24: syn", R"(<a href="hosts-0.html#192.0.2.0/24">192.0.2.0/24</a>: syn)"},
        {"192.0.2.130/25", R"(<a href="hosts-128.html#192.0.2.128/25">192.0.2.130/25</a>)"},
        {"2001:db8::/64.", R"(<a href="hosts-0.html#2001:db8::/64">2001:db8::/64</a>.)"},
        {"[2001:db8::1]:53", R"([<a href="hosts-1.html#2001:db8::1">2001:db8::1</a>]:53)"},
        {"192.0.2.7/tcp", R"(<a href="hosts-7.html#192.0.2.7">192.0.2.7</a>/tcp)"},
        {"53/udp <1.5", "53/udp &#60;1.5"},
    }));
    CHECK(with_host_links(text).markup == markup);
}

TEST_CASE("a length of time keeps its second unit") {
    const auto [length, text] = GENERATE(table<Duration, std::string>({
        {119s, "119 s"},
        {150s, "2 min 30 s"},
        {599'900ms, "10 min"},
        {50min + 10s, "50 min"},
        {150min, "2 h 30 min"},
        {3h - 1s, "3 h"},
        {60h, "2 d 12 h"},
    }));
    CHECK(rough_duration(length) == text);
}
