// What counts as a segment, a retransmission and a stall.
#include "tests/unit/services/scripts.hpp"

namespace weir::scenes {
namespace {

struct Transmission {
    std::uint64_t segments, retransmitted;
    void (*play)(Call&);
    std::uint64_t stalls = 0, spurious = 0;
};

void send(Call& call, int segments, double time = 0.1) {
    for (int number = 0; number < segments; ++number)
        call.down(time + number * 1e-4, 1400);
}

const Cases<Transmission> transmissions{
    {"wrapping numbers", {10, 0, [](Call& call) { send(call, 10); }}},
    {"lost after the sensor", {2, 1, [](Call& call) { call.again(call.down(0.1, 1400), 0.4); }}},
    {"lost before the sensor",
     {4, 1,
      [](Call& call) {
          const Packet lost = call.lose(1400);
          send(call, 3);
          call.again(lost, 0.1 + Call::trip);
      }}},
    {"reordered",
     {4, 0,
      [](Call& call) {
          const Packet late = call.lose(1400);
          send(call, 3);
          call.again(late, 0.102);
      }}},
    {"reordered for long, by its timestamp",
     {2, 0,
      [](Call& call) {
          const Packet late = call.lose(1400);
          call.down(0.1, 1400).timestamp = 8;
          call.again(late, 0.2).timestamp = 7;
      }}},
    {"missed by the capture",
     {3, 0,
      [](Call& call) {
          call.lose(1400);
          send(call, 3);
      }}},
    {"keep-alives",
     {1, 0,
      [](Call& call) {
          Packet probe = call.down(0.1, 1400);
          probe.sequence += 1399;
          probe.size = 1;
          for (int second = 1; second < 5; ++second)
              call.again(probe, second);
      }}},
    {"a super-packet, and one of its segments again",
     {11, 1, [](Call& call) { call.again(call.down(0.1, 14400), 0.4).size = 1440; }}},
    {"a probe for a tail that was not lost",
     {2, 1, [](Call& call) { call.report_duplicate(call.again(call.down(0.1, 96), 0.4), 0.41); }, 0,
      1}},
    {"a super-packet that was not lost, reported in the next second",
     {20, 10,
      [](Call& call) { call.report_duplicate(call.again(call.down(0.1, 14400), 0.9), 1.5); }, 0,
      10}},
    {"a duplicate beyond a gap",
     {2, 1,
      [](Call& call) {
          const Packet lost = call.lose(1400);
          Packet& report = call.report_duplicate(call.again(call.down(0.1, 1400), 0.4), 0.41);
          report.acknowledged = lost.sequence;
          report.sack = {report.sack[0], report.sack[1], report.sack[0], report.sack[1]};
      },
      0, 1}},
    {"a plain SACK",
     {2, 1,
      [](Call& call) {
          const Packet lost = call.lose(1400);
          call.report_duplicate(call.again(call.down(0.1, 1400), 0.4), 0.41).acknowledged =
              lost.sequence;
      }}},
    {"a loss, and a duplicate that the network made",
     {3, 1,
      [](Call& call) {
          call.again(call.down(0.1, 1400), 0.4);
          call.report_duplicate(call.down(0.5, 1400), 0.51);
      }}},
    {"lost once, and then repeated once too often",
     {3, 2,
      [](Call& call) {
          call.report_duplicate(call.again(call.again(call.down(0.1, 1400), 0.4), 0.8), 0.81);
      },
      0, 1}},
    {"a loss, and then needless repeats of two sizes",
     {6, 3,
      [](Call& call) {
          call.again(call.down(0.1, 1400), 0.4);
          const Packet large = call.down(0.5, 1400), small = call.down(0.5001, 100);
          call.again(large, 0.8);
          call.again(small, 0.8001);
          call.report_duplicate(large, 0.81);
          call.report_duplicate(small, 0.8101);
      },
      0, 2}},
    {"a whole window that was not lost",
     {80, 40,
      [](Call& call) {
          for (int number = 0; number < 40; ++number) {
              const Packet repeat =
                  call.again(call.down(0.1 + number * 1e-4, 1400), 0.4 + number * 1e-4);
              call.report_duplicate(repeat, repeat.time + 0.01).acknowledged =
                  repeat.sequence + (40 - number) * 1400;
          }
      },
      0, 40}},
    {"a loss, and then a FIN that came twice",
     {2, 1,
      [](Call& call) {
          call.again(call.down(0.1, 1400), 0.4);
          Packet last = call.again(call.down(0.5, 0, fin | ack), 0.8);
          last.size = 1;
          call.report_duplicate(last, 0.81);
      }}},
    {"a window that is shut for a moment",
     {1, 0,
      [](Call& call) {
          send(call, 1);
          call.up(0.2, 0).window = 0;
          call.up(0.3, 0);
      }}},
    {"a window that stays shut, with probes",
     {1, 0,
      [](Call& call) {
          send(call, 1);
          call.up(0.2, 0).window = 0;
          const Packet probe = call.lose(1);
          for (const double time : {0.5, 1.0, 2.0}) {
              call.again(probe, time);
              call.up(time + at_once, 0).window = 0;
          }
      },
      1}},
};

/// With no IP ids, as in IPv6, copies are hardest to tell from retransmissions.
Packets doubled(const Packets& packets, double gap, int ttl) {
    Packets copies = packets;
    for (Packet& copy : copies) {
        copy.time += gap;
        copy.ttl = ttl;
    }
    return packets + copies;
}

} // namespace

TEST_CASE("retransmissions and stalls") {
    for_each_case(transmissions, [](Office& office, const Transmission& expected) {
        Call call(office, v6);
        expected.play(call.open());
        const Packets& plain = office.packets;
        for (const Packets& feed : {plain, doubled(plain, 2e-5, 0), doubled(plain, 0.03, 9)}) {
            const Quality quality = only_quality(feed);
            CHECK(quality.connections == 1);
            CHECK(quality.segments == expected.segments);
            CHECK(quality.retransmitted == expected.retransmitted);
            CHECK(quality.spurious == expected.spurious);
            CHECK(quality.stalls == expected.stalls);
            CHECK(quality.server_rtt.median() == about(1000 * Call::trip, 0.03));
        }
    });
}

TEST_CASE("spurious retransmissions are no loss") {
    const bool are_spurious = GENERATE(false, true);
    Office office = office_for();
    Call call(office);
    call.open();
    for (int second = 1; second <= 10; ++second)
        if (const Packet repeat = call.again(call.down(second, 96), second + 0.3); are_spurious)
            call.report_duplicate(repeat, second + 0.31);
    CHECK(troubles_of(only_quality(office.packets)) ==
          std::vector<std::string>(are_spurious ? 0 : 1, "loss"));
}

TEST_CASE("a connection that is older than the capture has loss, and no delays") {
    Office office = office_for();
    Call call(office);
    send(call, 50);
    call.again(office.packets[20], 0.5);
    const Row row = only_row(replay(office.packets).report(), "services");
    const Quality quality = quality_of(row);
    CHECK(row.count("port") == 443);
    CHECK(std::tuple(quality.connections, quality.segments, quality.retransmitted) ==
          std::tuple(0, 51, 1));
    CHECK(quality.server_rtt.count + quality.client_rtt.count + quality.response.count == 0);
}

TEST_CASE("a long transfer is estimated, and leaves the trace to the others") {
    Office office = office_for();
    Call transfer(office);
    transfer.open();
    constexpr int segments = 100'000;
    for (int number = 0; number < segments; ++number)
        if (const Packet sent = transfer.down(0.1 + number * 2e-5, 1400); number % 25 == 0)
            transfer.again(sent, sent.time + 0.01);
    const Host sender = office.packets.back().from.host, shop = office.stranger();
    for (int number = 0; number < 100; ++number)
        office.connection(0.02 * number, office.host(), {shop, 443});

    const Report report = replay(office.packets).report();
    const Quality heavy = quality_at(report, sender), light = quality_at(report, shop);
    CHECK(heavy.sampled() < 0.5);
    CHECK(heavy.segments == about(1.04 * segments, 0.02));
    CHECK(heavy.retransmitted == about(0.04 * segments, 0.15));
    CHECK(light.response.count >= 98); // By chance, one may share its quota with the transfer.
}

} // namespace weir::scenes
