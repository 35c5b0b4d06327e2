// The rule for exec= and exec_end=, with real programs that note what they are told.
#include "tests/unit/catch.hpp"

#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include <fcntl.h>
#include <fmt/format.h>

#include "tests/unit/analysis/samples.hpp"
#include "tests/unit/quiet_log.hpp"
#include "user/config/parse.hpp"
#include "user/detect/kinds.hpp"
#include "user/lists/suspects.hpp"
#include "user/sensor/alarms.hpp"

using namespace weir;
using namespace weir::sensor;
using namespace std::chrono_literals;

namespace {

namespace fs = std::filesystem;

/// It holds a lock while it runs, to notice another program that works on the same hosts. It takes
/// as long as its second argument says, or hangs if it finds the file `hang`.
constexpr const char* noting_script = R"sh(
exec 9>"$1/lock $WEIR_TRIGGER $(echo "$WEIR_VICTIMS" | tr / _)"
event=$WEIR_EVENT
flock -n 9 || event=overlap
echo "$event;$WEIR_TIME;$WEIR_TRIGGER;$WEIR_VICTIMS;$WEIR_CULPRITS,$WEIR_FILTER" >>"$1/log"
if mv "$1/hang" "$1/hung" 2>/dev/null; then exec sleep 100; fi
exec sleep "$2"
)sh";

struct Call {
    std::string event, time, trigger, victims, rest;
};

/// A folder with that script, its log and a journal.
class Stage {
public:
    Stage() {
        std::string pattern = fs::temp_directory_path() / "weir-programs-XXXXXX";
        folder_ = mkdtemp(pattern.data());
        std::ofstream(folder_ / "note") << noting_script;
    }
    Stage(const Stage&) = delete;
    Stage& operator=(const Stage&) = delete;
    ~Stage() { fs::remove_all(folder_); }

    [[nodiscard]] fs::path journal() const { return folder_ / "programs"; }
    void hang_next() const { std::ofstream(folder_ / "hang").put('\n'); }
    [[nodiscard]] std::string hooks(const char* seconds) const {
        return fmt::format(R"(capture=no exec="sh {0}/note {0} {1}" exec_end="sh {0}/note {0} 0")",
                           folder_.string(), seconds);
    }
    [[nodiscard]] std::vector<Call> calls() const {
        std::vector<Call> calls;
        std::ifstream log(folder_ / "log");
        for (std::string line; std::getline(log, line);) {
            std::istringstream fields(line);
            Call& call = calls.emplace_back();
            for (std::string* field :
                 {&call.event, &call.time, &call.trigger, &call.victims, &call.rest})
                std::getline(fields, *field, ';');
        }
        return calls;
    }

private:
    fs::path folder_;
};

/// One second of a reflection from the service at `port`.
Finding reflection_at(const Network& target, std::uint16_t port, std::uint64_t packets) {
    WeightedFlow flow{.key = {.sport = port, .proto = IPPROTO_UDP, .family = FLOW_IPV4},
                      .own = {packets, 500 * packets},
                      .vector = Vector::reflection,
                      .reply = ReplyState::stray};
    std::memcpy(flow.key.dst, target.address.bytes.data(), 4);
    flow.key.src[0] = htonl(0xc6120001);
    const Attack attack{
        .target = target, .vectors = {{flow.vector_id(), flow.own}}, .flows = {flow}};
    return {.kind = &detect::flood_target,
            .network = target,
            .attack = std::make_shared<Attack>(attack),
            .fresh = {{0, flow.own}}};
}

/// Plays one seed's floods, spikes, reloads, stops and restarts to a succession of sensors.
class Play {
public:
    explicit Play(unsigned seed) : random_(seed) {}

    Stage stage;
    std::map<std::string, int> firings; ///< By trigger, less those that a full queue refused.

    void run() {
        reload();
        for (int sensors = 0; sensors < 6; ++sensors) {
            run_sensor(20 + pick(100), true);
            second_ += pick(4) == 0 ? 1200 : pick(20); // After 10 minutes, incidents are over.
            if (pick(3) == 0)
                reload();
        }
        config_ = std::make_shared<const Config>();
        run_sensor(1, false);
    }

private:
    int pick(int choices) { return static_cast<int>(random_() % choices); }

    void reload() {
        std::string text = "suspects on\n";
        const auto add = [&](const char* name, std::array<const char*, 2> rules) {
            const char* rule = rules.at(pick(4) == 0 ? 1 : 0);
            if (pick(4) != 0)
                text += fmt::format("trigger \"{}\" {} {}\n", name, rule,
                                    stage.hooks(pick(2) == 0 ? "0.05" : "0"));
        };
        add("block", {R"("floods > 0")", R"("scans > 0")"});
        add("page", {R"("floods > 0" for=3s)", R"("suspects > 0")"});
        add("spike", {R"("total > 100 pps" cooldown=1s)", R"("total > 200 pps" cooldown=1s)"});
        config_ = std::make_shared<const Config>(config::parse_config(text, "random"));
    }

    SamplePtr next_sample() {
        Sample sample = test::sample_at(config_, second_++);
        if (pick(8) == 0)
            spikes_ = !spikes_;
        if (spikes_)
            test::add_flow(sample, IPPROTO_UDP, {0xc6120001U + pick(3), 9}, {0xc6130001, 9},
                           {.packets = 1000, .bytes = 60000});
        if (pick(6) == 0) {
            const Address host = test::address_of(0xc0000001 + 256 * pick(4) + pick(2));
            sample.findings.all.push_back(
                reflection_at(Network::with_prefix(host, pick(5) == 0 ? 24 : 32),
                              pick(3) == 0 ? 11211 : 123, pick(5) == 0 ? 90000 : 3000));
        }
        return std::make_shared<const Sample>(std::move(sample));
    }

    void run_sensor(int seconds, bool is_stopped) {
        const ProgramPlan plan{.journal = stage.journal(),
                               .resumes_incidents = pick(3) != 0,
                               .limits = {.running = 3,
                                          .backlog = pick(3) == 0 ? 4U : 1000U,
                                          .time = 3s,
                                          .exec_after_stop = 3s,
                                          .stop = pick(3) == 0 ? 0s : 60s}};
        EventQueue events(RunMode::replay); // Its events then bear the times of the samples.
        Alarms alarms(plan, "", std::exchange(earlier_, {}), events);
        for (int left = seconds - 1; left >= 0; --left) {
            if (is_stopped && pick(40) == 0)
                reload();
            if (pick(200) == 0)
                stage.hang_next();
            const SamplePtr sample = next_sample();
            alarms.judge(sample, sample, left == 0);
            std::this_thread::sleep_for(1ms * pick(3)); // So that programs end at all points.
        }
        alarms.finish(is_stopped);

        for (const IncidentPtr& incident : alarms.incidents().current())
            if (plan.resumes_incidents && !incident->is_over) {
                earlier_.stored.push_back(lists::incident_of(lists::row_of(*incident)).value());
                earlier_.last_id = std::max(earlier_.last_id, incident->id);
            }
        for (const Event& event : events.take())
            if (event.kind == "trigger" || event.text.find("runs neither") != std::string::npos)
                firings[event.trigger] += event.kind == "trigger" ? 1 : -1;
    }

    std::mt19937 random_;
    ConfigPtr config_;
    incidents::EarlierIncidents earlier_;
    int second_ = 0;
    bool spikes_ = false;
};

void check_the_rule(const Play& play) {
    std::map<std::string, int> started;
    std::map<std::tuple<std::string, std::string, std::string>, int> not_undone;
    std::map<std::pair<std::string, std::string>, std::string> latest;
    for (const auto& [event, time, trigger, victims, rest] : play.stage.calls()) {
        CAPTURE(event, time, trigger, victims, rest);
        REQUIRE(event != "overlap");
        started[trigger] += event == "trigger" ? 1 : 0;
        REQUIRE((not_undone[{trigger, victims, rest}] += event == "trigger" ? 1 : -1) >= 0);
        // An undo that came after the next firing would undo that one's work too.
        REQUIRE(std::exchange(latest[{trigger, victims}], time) <= time);
    }
    CHECK(started == play.firings);
    CHECK(not_undone.size() > 3);
    CHECK(std::ranges::all_of(not_undone, [](const auto& entry) { return entry.second == 0; }));
    CHECK(fs::is_empty(play.stage.journal()));
}

Firing firing_of(const Stage& stage, const char* seconds) {
    const std::string line = R"(trigger "t" "total > 1 pps" )" + stage.hooks(seconds);
    return {.trigger = config::parse_config(line, "test").triggers.at(0)};
}

} // namespace

TEST_CASE("each exec= runs and is undone once, through random floods, reloads and restarts") {
    const char* chosen = std::getenv("WEIR_SEED");
    const unsigned first = 100 * (chosen != nullptr ? std::stoul(chosen) : 1);
    const unsigned seeds = std::getenv("WEIR_BRIEF") != nullptr ? 2 : 6;
    std::map<unsigned, Play> plays;
    {
        const test::QuietLog quiet;
        std::vector<std::jthread> threads; // The plays spend their time waiting for programs.
        for (unsigned seed = first; seed < first + seeds; ++seed)
            threads.emplace_back(&Play::run, &plays.try_emplace(seed, seed).first->second);
    }
    for (const auto& [seed, play] : plays) {
        CAPTURE(seed);
        check_the_rule(play);
    }
}

TEST_CASE("a program that outlives its time limit is killed") {
    CHECK(run_program({"sleep", "100"}, {}, {50ms}) == "sleep was killed after 0.05 s");
}

TEST_CASE("a full queue refuses both programs of a firing, and never an exec_end= alone") {
    const test::QuietLog quiet;
    const Stage stage;
    const Firing firing = firing_of(stage, "0");
    EventQueue events(RunMode::replay);
    Programs programs({.limits = {.backlog = 3}}, events);
    std::vector<Programs::Ticket> tickets(5);
    for (Programs::Ticket& ticket : tickets)
        ticket = programs.enqueue(firing, "");
    programs.end(firing);
    for (const Programs::Ticket ticket : tickets)
        programs.start(ticket, {}, "");
    programs.finish();

    std::string order;
    for (const Call& call : stage.calls())
        order += call.event + " ";
    CHECK(order == "trigger trigger trigger rearm rearm rearm ");
    CHECK(events.take().size() == 2);
}

TEST_CASE("a record of the journal runs only if it is whole, the sensor's own, and of its mode") {
    const test::QuietLog quiet;
    const Stage stage;
    const Journal journal(stage.journal());
    const auto record = [&](int number) {
        return stage.journal() / fmt::format("{}.json", number);
    };
    for (const std::uint64_t number : {1, 2, 3})
        journal.save({.number = number,
                      .exec_end = firing_of(stage, "0").trigger.exec_end,
                      .variables = {{"WEIR_VICTIMS", std::to_string(number)}}});
    fs::resize_file(record(1), 30);
    fs::permissions(record(2), fs::perms::others_write, fs::perm_options::add);

    EventQueue events(RunMode::replay);
    Programs({.mode = RunMode::replay, .journal = stage.journal()}, events).finish();
    CHECK(stage.calls().empty());
    events.take();

    Programs({.mode = RunMode::live, .journal = stage.journal()}, events).finish();
    REQUIRE(stage.calls().size() == 1);
    CHECK(stage.calls()[0].victims == "3");
    const std::vector<Event> faults = events.take();
    REQUIRE(faults.size() == 2);
    CHECK_THAT(faults[0].text, ContainsSubstring("1.json does not run, as it is damaged"));
    CHECK_THAT(faults[1].text, ContainsSubstring("another user could have written it"));
}
