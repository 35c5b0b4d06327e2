// What the end-to-end tests cannot stage: races with the ring's writer, and long waits.
#include "tests/unit/catch.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <future>
#include <thread>

#include <sys/wait.h>

#include "bpf/recorder.h"
#include "filters/front/libpcap.hpp"
#include "user/recorder/pcap_file.hpp"
#include "user/sensor/capture/captures.hpp"
#include "user/sensor/event_queue.hpp"
#include "user/sensor/job_queue.hpp"

using namespace weir;
using namespace weir::recorder;
using namespace weir::sensor;
using namespace std::chrono_literals;

namespace {

/// A ring that the data path's own code writes. Every word of a packet repeats its time.
struct TestRing {
    static constexpr std::uint32_t cpus = 2, slots = 1024, words = 4;
    static constexpr std::uint32_t snaplen = words * sizeof(std::uint64_t);

    std::vector<ring_head> heads{cpus};
    std::vector<std::uint8_t> memory =
        std::vector<std::uint8_t>(std::size_t{cpus} * slots * record_size(snaplen));
    control replay{};
    tables pointers{.settings = {.features = {.snaplen = snaplen},
                                 .ring_slots = slots,
                                 .block_mask = block_slots(slots) - 1},
                    .control = &replay,
                    .ring_heads = heads.data(),
                    .records = memory.data()};

    void write(std::uint32_t cpu, std::uint64_t time) {
        std::array<std::uint64_t, words> body{};
        body.fill(time);
        const view packet{reinterpret_cast<__u8*>(body.data()), snaplen, 60};
        replay.replay_time = time;
        record_packet(&pointers, cpu, &packet, 0, 1);
    }

    /// Writes `count` packets, `step` apart, and moves `clock` on.
    void write(std::uint32_t cpu, Duration& clock, int count, Duration step) {
        for (; count > 0; --count, clock += step)
            write(cpu, clock.count());
    }

    [[nodiscard]] std::shared_ptr<const RecordRing> shared(bool replayed = true) {
        return std::make_shared<const RecordRing>(
            RecordRing{nullptr, heads.data(), reinterpret_cast<const std::byte*>(memory.data()),
                       cpus, slots, record_size(snaplen), replayed});
    }

    [[nodiscard]] RingReader reader(bool replayed = true) { return RingReader(shared(replayed)); }

    [[nodiscard]] std::shared_ptr<RingKeeper> keeper() {
        auto keeper = std::make_shared<RingKeeper>(shared());
        keeper->configure(5s, 20s);
        return keeper;
    }
};

using Times = std::vector<std::uint64_t>;

RingReader::Visitor collect(Times& times) {
    return [&times](const RecordedPacket& packet) { times.push_back(packet.header.time); };
}

/// By libpcap; -1 if it finds fault with the file.
long packets_in(const std::string& path) {
    std::array<char, PCAP_ERRBUF_SIZE> error{};
    pcap_t* file = pcap_open_offline(path.c_str(), error.data());
    if (file == nullptr)
        return -1;
    long count = 0;
    pcap_pkthdr* header = nullptr;
    const u_char* bytes = nullptr;
    int status = 0;
    while ((status = pcap_next_ex(file, &header, &bytes)) == 1)
        ++count;
    pcap_close(file);
    return status == PCAP_ERROR_BREAK ? count : -1;
}

Config with_filters(const std::vector<std::string>& filters) {
    Config config;
    for (const std::string& filter : filters)
        config.triggers.push_back({.filter = filter});
    return config;
}

} // namespace

TEST_CASE("the ring is read in time order across CPUs, each packet once") {
    TestRing ring;
    RingReader reader = ring.reader();
    Times written, seen;
    for (std::uint64_t time = 1; time <= 5000; ++time) {
        ring.write(time % 7 < 2 ? 0 : 1, time);
        written.push_back(time);
        if (time % 999 == 0)
            reader.read(collect(seen));
    }
    reader.drain(collect(seen));
    CHECK(seen == written);
    CHECK(reader.missed() == 0);
}

TEST_CASE("a packet that another CPU publishes late keeps its place") {
    TestRing ring;
    RingReader reader = ring.reader(false);
    // In the future, so that no delay of this test can make it settled.
    const std::uint64_t now = (std::chrono::steady_clock::now() + 1h).time_since_epoch().count();
    Times seen;
    ring.write(0, 1);
    ring.write(0, now + 1);
    reader.read(collect(seen));
    ring.write(1, now);
    reader.drain(collect(seen));
    CHECK(seen == Times{1, now, now + 1});
}

TEST_CASE("what was overwritten limits the reach at first, and is missed later") {
    TestRing ring;
    Times seen;
    Duration clock{};
    ring.write(0, clock, 3072, 1ms);
    RingReader reader = ring.reader();
    CHECK(reader.find_start(Time(1s), {}) == Time(2048ms + 1us));
    reader.read(collect(seen));
    CHECK(seen.size() == TestRing::slots);
    CHECK(reader.missed() == 0);

    ring.write(0, clock, 2048, 1ms);
    reader.read(collect(seen));
    CHECK(reader.missed() == 2048 - TestRing::slots);
}

TEST_CASE("a flood that stutters does not push out its own onset, which expires in time") {
    TestRing ring;
    const auto keeper = ring.keeper();
    Duration clock = 100s;
    keeper->note_time(clock);
    ring.write(0, clock, 300, 10ms);
    keeper->take_onsets();
    const Duration onset = clock;
    for (int spurt = 0; spurt < 20; ++spurt, clock += 50ms) {
        ring.write(0, clock, 5000, 10us);
        keeper->take_onsets();
        keeper->note_time(clock);
    }
    const auto holds_onset = [&] {
        Times seen;
        RingReader(ring.shared(), keeper).drain(collect(seen));
        return std::ranges::count(seen, onset.count()) == 1;
    };
    CHECK(holds_onset());
    keeper->note_time(onset + 21s);
    CHECK_FALSE(holds_onset());
}

TEST_CASE("a busy CPU does not cut off the onset on another, and its losses are counted") {
    TestRing ring;
    const auto keeper = ring.keeper();
    Duration busy = 100s, flooded = 140s;
    for (int second = 0; second < 42; ++second) {
        ring.write(0, busy, 2000, 500us);
        if (second >= 40)
            ring.write(1, flooded, second == 40 ? 100 : 10'000, second == 40 ? 10ms : 100us);
        keeper->take_onsets();
        keeper->note_time(busy);
    }
    RingReader reader(ring.shared(), keeper);
    const Time start = reader.find_start(Time(136s), {});
    CHECK(start == Time(140s));

    Times seen;
    Losses losses;
    reader.drain(collect(seen), [&](const Gap& gap) { losses.add(loss_in(gap, {}, reader)); });
    CHECK(seen.size() + losses.within(start, Time(142s)) == 2 * 2000 + 100 + 10'000);
}

TEST_CASE("a reader that races the writer sees no torn packet, and counts what it missed") {
    constexpr std::uint64_t count = 300'000;
    TestRing ring;
    RingReader reader = ring.reader();
    std::uint64_t seen = 0, faults = 0, latest = 0;
    const RingReader::Visitor visit = [&](const RecordedPacket& packet) {
        std::array<std::uint64_t, TestRing::words> expected{};
        expected.fill(packet.header.time);
        const bool torn = std::memcmp(packet.bytes, expected.data(), sizeof expected) != 0;
        faults += torn || packet.header.time <= latest ? 1 : 0;
        latest = packet.header.time;
        ++seen;
    };
    reader.read(visit);
    auto writer = std::async(std::launch::async, [&] {
        for (std::uint64_t time = 1; time <= count; ++time)
            ring.write(0, time);
    });
    while (writer.wait_for(0s) != std::future_status::ready)
        reader.read(visit);
    reader.drain(visit);
    CHECK(faults == 0);
    CHECK(seen + reader.missed() == count);
}

TEST_CASE("a pcap file opens after a kill in the middle of a write") {
    const std::vector<std::uint8_t> bytes(1001);
    PcapBatch batch;
    for (int i = 0; i < 1000; ++i)
        batch.add({{}, {.length = 1001, .captured = 1001}, bytes.data()}, 1001);
    const std::string path =
        std::filesystem::temp_directory_path() / ("weir-" + std::to_string(getpid()) + ".pcap");

    for (int round = 0; round < 20; ++round) {
        const pid_t child = fork();
        if (child == 0) {
            PcapFile file(path, 1, 1001);
            for (int i = 0; i < 30; ++i)
                file.append(batch);
            _exit(0);
        }
        while (!std::filesystem::exists(path))
            std::this_thread::sleep_for(100us);
        std::this_thread::sleep_for(round * 300us);
        kill(child, SIGKILL);
        waitpid(child, nullptr, 0);
        CHECK(packets_in(path) % 1000 == 0);
        std::filesystem::remove(path);
        std::filesystem::remove(draft_path(path));
    }
}

TEST_CASE("an expression keeps its mark across reloads") {
    const Recording first = plan_recording(with_filters({"arp", "tcp", "udp", "tcp"}), {});
    CHECK(first.marks == std::vector<std::string>{"arp", "tcp", "udp"});
    CHECK_FALSE(first.everything);

    const Recording second = plan_recording(with_filters({"", "udp", "icmp"}), first);
    CHECK(second.marks == std::vector<std::string>{"icmp", "", "udp"});
    CHECK(second.everything);

    CHECK_FALSE(plan_recording({}, second).enabled());
}

TEST_CASE("a log that nobody reads loses lines, and says how many") {
    std::array<int, 2> ends{};
    REQUIRE(pipe(ends.data()) == 0);
    const Fd reader(ends[0]);
    const Fd saved(dup(STDERR_FILENO));
    dup2(Fd(ends[1]).get(), STDERR_FILENO);
    std::string text;
    {
        EventQueue events(RunMode::live);
        for (int line = 0; line < 5000; ++line)
            events.print(std::string(1000, 'x'));
        for (std::array<char, 4096> buffer{}; !text.ends_with("end\n");) {
            events.print(text.find("were lost") == std::string::npos ? "" : "end");
            text.append(buffer.data(), read(reader.get(), buffer.data(), buffer.size()));
        }
    }
    dup2(saved.get(), STDERR_FILENO);
    CHECK(text.size() < 2000 * 1000);
    CHECK_THAT(text, ContainsSubstring("lines of this log were lost"));
}

TEST_CASE("a stuck disk makes its queue refuse work rather than wait") {
    std::promise<void> disk;
    JobQueue queue(RunMode::live, 10);
    CHECK(queue.offer([&] { disk.get_future().wait(); }, 6));
    CHECK(queue.offer([] {}, 6));
    CHECK_FALSE(queue.offer([] {}, 1));
    disk.set_value();
    queue.wait_until_idle();
    CHECK(queue.offer([] {}, 1));
}
