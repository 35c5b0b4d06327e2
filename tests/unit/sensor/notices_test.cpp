// The rules of notices, on a clock that the tests move.
#include <random>
#include <regex>

#include <nlohmann/json.hpp>

#include "filters/front/libpcap.hpp"
#include "tests/unit/catch.hpp"
#include "user/detect/kinds.hpp"
#include "user/sensor/notify/message.hpp"
#include "user/sensor/notify/outbox.hpp"
#include "user/sensor/notify/policy.hpp"

namespace weir::sensor {
namespace {

using namespace std::chrono_literals;
using Kinds = std::vector<std::string>;

const Failure unreachable{"no route", true}, refused{"status 404"};

/// A sensor with one receiver, played second by second.
class Room {
public:
    std::optional<Failure> answer; ///< Nothing: it takes each notice.
    std::vector<Notice> got;
    std::vector<Duration> attempts;
    std::vector<Event> faults;
    Sample next{.config = std::make_shared<const Config>(Config{.receivers = {{"syslog"}}}),
                .start = Time(1'800'000'000s),
                .length = 1s};

    void begin(std::uint64_t id, const AlarmKind& kind = detect::flood_target) {
        Incident incident{{.kind = &kind, .budget = kind.budget}, id, next.start};
        incident.evidence = "syn";
        next.incidents.push_back(std::make_shared<const Incident>(incident));
        raise("suspect", id);
    }

    void change(std::uint64_t id, const std::string& evidence) {
        edit(id, [&](Incident& incident) { incident.evidence = evidence; });
        raise("changed", id);
    }

    void end(std::uint64_t id) {
        edit(id, [](Incident& incident) { incident.is_over = true; });
        raise("cleared", id);
    }

    void edit(std::uint64_t id, const auto& change) {
        Incident incident = *find(id);
        change(incident);
        find(id) = std::make_shared<const Incident>(incident);
    }

    void pass(Duration time) {
        for (const Duration end = age_ + time; age_ < end; age_ += 1s) {
            const SteadyTime now(age_);
            for (Notice& notice : policy_.add(next))
                outbox_.add(std::move(notice), now);
            outbox_.refresh(next.incidents);
            while (const std::optional<Notice> notice = outbox_.take(now)) {
                attempts.push_back(age_);
                if (!answer)
                    got.push_back(*notice);
                outbox_.settle(answer, now);
            }
            std::ranges::move(outbox_.take_events(), std::back_inserter(faults));
            next.start += 1s;
            next.events.clear();
            std::erase_if(next.incidents, [](const IncidentPtr& each) { return each->is_over; });
        }
    }

    /// As the feed's health has it, which calls a link silent after 10 s.
    void be_silent(Duration time) {
        const Time since = next.start;
        next.sources = {{.name = "eth1"}};
        pass(std::min<Duration>(time, 9s));
        while (next.start < since + time) {
            next.faults = {
                {Fault::silent, "no packets come on eth1; check", since, next.start + 1s, "eth1"}};
            pass(1s);
        }
        next.faults.clear();
    }

    void be_busy(Duration time) {
        next.sources = {{.name = "eth1", .packets = 1}};
        pass(time);
    }

    [[nodiscard]] Kinds kinds() const {
        Kinds all;
        for (const Notice& notice : got)
            all.push_back(notice.event.kind);
        return all;
    }

private:
    IncidentPtr& find(std::uint64_t id) {
        return *std::ranges::find(next.incidents, id, &Incident::id);
    }

    void raise(const std::string& kind, std::uint64_t id) {
        next.events.push_back({.time = next.start,
                               .kind = kind,
                               .text = kind + " text",
                               .incident_id = id,
                               .incident = find(id)});
    }

    Duration age_{};
    NoticePolicy policy_;
    Outbox outbox_{"the room", std::make_shared<Deliveries>()};
};

TEST_CASE("a receiver that was away is told the present state of each open incident") {
    Room room;
    room.answer = GENERATE(unreachable, refused);
    room.begin(1);
    room.begin(2);
    room.pass(1min);
    room.change(1, "syn, udp");
    room.pass(GENERATE(9min, 180min));
    room.edit(2, [](Incident& incident) { incident.evidence = "icmp"; });
    room.answer.reset();
    room.pass(31s);

    REQUIRE(room.kinds() == Kinds{"suspect", "suspect"});
    CHECK(room.got[0].lost_before == 3);
    CHECK(room.got[1].lost_before == 0);
    for (const Notice& notice : room.got)
        CHECK_THAT(notice.event.text,
                   ContainsSubstring(std::string("since 2027-01-15T08:00:00.000Z: ") +
                                     (notice.event.incident->id == 1 ? "syn, udp" : "icmp")));
    CHECK(room.faults.size() == 2);

    room.end(1);
    room.pass(1h);
    REQUIRE(room.got.size() == 3);
    CHECK_FALSE(room.got[2].missed);
}

TEST_CASE("an end comes with the beginning that the receiver missed, and is never left out") {
    Room room;
    room.begin(1);
    room.pass(1s);
    room.answer = GENERATE(unreachable, refused);
    room.begin(2);
    room.pass(1min);
    room.end(1);
    room.end(2);
    room.pass(10min);
    room.answer.reset();
    room.pass(1h);

    REQUIRE(room.kinds() == Kinds{"suspect", "cleared", "cleared"});
    for (const Notice& end : {room.got[1], room.got[2]}) {
        CHECK(end.is_late);
        CHECK((end.missed ? end.missed->text : "") ==
              (end.event.incident->id == 2 ? "suspect text" : ""));
    }
}

TEST_CASE("a day away leaves few notices, and the open incident is among them") {
    Room room;
    room.answer = unreachable;
    room.begin(1);
    for (std::uint64_t id = 2; id < 146; ++id) {
        room.begin(id);
        room.pass(5min);
        room.end(id);
        room.pass(5min);
    }
    room.pass(5min);
    CHECK(room.attempts.size() < 3000);
    room.answer.reset();
    room.pass(1h);
    CHECK(room.got.size() == 21);
    CHECK(std::ranges::count(room.kinds(), "suspect") == 1);
}

TEST_CASE("nothing is sent before Retry-After has passed") {
    Room room;
    const Duration wait = GENERATE(7s, 900s);
    room.answer = Failure{"status 429", true, wait};
    room.begin(1);
    room.pass(1s);
    room.answer.reset();
    room.begin(2);
    room.pass(1h);
    CHECK(room.attempts == std::vector<Duration>{0s, wait, wait});
    CHECK(room.kinds() == Kinds{"suspect", "suspect"});
}

TEST_CASE("a change is told whatever the limits, if its beginning was") {
    Room room;
    for (std::uint64_t id = 1; id <= 21; ++id)
        room.begin(id);
    room.pass(10s);
    REQUIRE(std::exchange(room.got, {}).size() == 20);
    room.change(20, "syn, udp");
    room.change(21, "syn, udp");
    room.pass(10s);
    REQUIRE(room.kinds() == Kinds{"changed"});
    CHECK(room.got[0].event.incident->id == 20);

    // Once the limits allow it, a change introduces the flood that they left out.
    room.pass(2min);
    room.got.clear();
    room.change(21, "syn, udp, icmp");
    room.pass(1s);
    room.end(21);
    room.pass(1s);
    REQUIRE(room.kinds() == Kinds{"suspect", "cleared"});
    CHECK_THAT(room.got[0].event.text, ContainsSubstring("syn, udp, icmp"));
}

TEST_CASE("hundreds of password guessers from outside make a few notices a day") {
    Room room;
    for (std::uint64_t id = 1; id <= 288; ++id) {
        room.begin(id, detect::guessing);
        room.pass(150s);
        room.end(id);
        room.pass(150s);
    }
    room.pass(1h);
    const Kinds kinds = room.kinds();
    CHECK(std::ranges::count(kinds, "suspect") == 5);
    REQUIRE(kinds.size() == 11);
    CHECK_THAT(room.got.back().event.text, ContainsSubstring("283 password guessers"));
}

TEST_CASE("silence is told sooner on a mirror than on a host, and so is its end") {
    Room room;
    room.next.from_mirror = GENERATE(true, false);
    room.be_silent(20s);
    room.be_busy(7h);
    CHECK(std::exchange(room.got, {}).size() == (room.next.from_mirror ? 2 : 0));
    room.be_silent(50s);
    CHECK(room.kinds() == Kinds{"feed"});

    room.next.sources[0].is_up = false; // The fault leaves the samples, but no packets come.
    room.pass(1min);
    CHECK(room.kinds() == Kinds{"feed"});
    room.be_busy(1s);
    REQUIRE(room.kinds() == Kinds{"feed", "feed"});
    CHECK_THAT(room.got[1].event.text,
               ContainsSubstring("no packets came on eth1 from 2027-01-15T15:00:20Z until"));
}

TEST_CASE("a quiet link does not flap all night, and a lasting silence is still told") {
    Room room;
    room.next.from_mirror = true;
    std::mt19937 chance(1);
    const int longest_pause = GENERATE(30, 300, 3000);
    for (const Time morning = room.next.start + 10h; room.next.start < morning;) {
        room.be_silent(std::chrono::seconds(chance() % longest_pause));
        room.be_busy(1s);
    }
    CHECK(std::exchange(room.got, {}).size() <= 6);
    room.be_silent(2h);
    CHECK(room.kinds() == Kinds{"feed"});
}

TEST_CASE("only the words that a chat could misread become code") {
    const auto [plain, marked] = GENERATE(table<std::string, std::string>({
        {"edge: 1.5 Mbit/s (SYN to 192.0.2.1, ...); total > 5", ""},
        {"add `decap vxlan`, then reload", ""},
        {"at 2001:db8:100::5: syn", "at `2001:db8:100::5`: syn"},
        {"(2001:db8::), 2001:db8:: and", "(`2001:db8::`), `2001:db8::` and"},
        {"by *x* :) evil.example", "by `*x*` `:`) `evil.example`"},
        {"by a`b ```", "by `a\\x60b` `\\x60\\x60\\x60`"},
        {"in getty@tty1.service", "in `getty@tty1.service`"},
        {"a < b |c>", "a < b `\\x7cc>`"},
    }));
    CHECK(markdown_line(plain) == (marked.empty() ? plain : marked));
}

TEST_CASE("a filter that Mattermost would take for a link compiles to the same program") {
    const auto compiled = [](const std::string& expression) {
        const std::unique_ptr<pcap_t, decltype(&pcap_close)> pcap(pcap_open_dead(DLT_EN10MB, 96),
                                                                  pcap_close);
        bpf_program program{};
        REQUIRE(pcap_compile(pcap.get(), &program, expression.c_str(), 1, 0) == 0);
        std::string bytes(reinterpret_cast<const char*>(program.bf_insns),
                          program.bf_len * sizeof *program.bf_insns);
        pcap_freecode(&program);
        return bytes;
    };
    const std::string filter =
        "dst host 192.0.2.1 and ((udp and ip[2:2] <= 90) or "
        "(tcp[tcpflags] & (tcp-syn|tcp-ack) == tcp-ack and ip[2:2] >= 900 and ip[2:2] <= 990))";
    const std::regex link(R"(<[^\n<|>]+\|[^\n>]+>)");
    const std::string block = markdown_filter(filter);
    CHECK(std::regex_search(filter, link));
    CHECK_FALSE(std::regex_search(block, link));
    CHECK(compiled(block.substr(3, block.size() - 6)) == compiled(filter));
}

TEST_CASE("a flood without a filter is told with what does help") {
    Incident incident{{&detect::flood_target}};
    incident.filter.unfiltered = {{"syn", "turn on SYN cookies"}};
    const Notice notice{
        {.kind = "suspect", .text = "a flood", .incident = std::make_shared<Incident>(incident)},
        "edge"};
    CHECK(nlohmann::json::parse(message_for({.url = "http://chat"}, notice))["text"] ==
          "edge: a flood\nno filter for syn: turn on SYN cookies");
}

TEST_CASE("the rule of a blocked flood is told once, and whole or not at all") {
    const int terms = GENERATE(1, 200);
    Incident incident{{&detect::flood_target}};
    std::string& rule = incident.filter.pcap = "udp";
    for (int term = 0; term < terms; ++term)
        rule += " and not src host 192.0.2.1";
    const Notice notice{{.kind = "blocked",
                         .text = "it is blocked: " + rule,
                         .rule = rule,
                         .incident = std::make_shared<Incident>(incident)},
                        "edge"};
    const std::string text =
        nlohmann::json::parse(message_for({.url = "http://chat"}, notice))["text"];
    if (terms == 1)
        CHECK(text == "edge: it is blocked\nfilter:\n```\n" + rule + "\n```");
    else
        CHECK_THAT(text, ContainsSubstring("it is blocked") && !ContainsSubstring("src host"));
}

TEST_CASE("any text fits a chat message, and a filter is whole or absent") {
    std::mt19937 chance(1);
    const std::vector<std::string> words{"flood", "<&>", "`", "\xff", "ü", "😀", "a:b:c", "@here"};
    for (int round = 0; round < 60; ++round) {
        Incident incident{{&detect::flood_target}};
        for (auto terms = chance() % 100; terms > 0; --terms)
            incident.filter.pcap += "src host 192.0.2.1 or ";
        incident.filter.pcap += "ip6";
        Notice notice{{.kind = "suspect", .incident = std::make_shared<Incident>(incident)},
                      "edge"};
        for (auto count = chance() % (round % 2 == 0 ? 20 : 2000); count > 0; --count)
            notice.event.text += words[chance() % words.size()] + " ";
        const std::string text = nlohmann::json::parse(
            message_for({.url = "http://chat", .is_slack = round % 3 == 0}, notice))["text"];
        CHECK(text.size() <= 2000);
        if (text.find("\n" + incident.filter.pcap + "\n") == std::string::npos) {
            CHECK_THAT(text, !ContainsSubstring("src host"));
            CHECK_THAT(text, ContainsSubstring("--list incidents"));
        }
    }
}

} // namespace
} // namespace weir::sensor
