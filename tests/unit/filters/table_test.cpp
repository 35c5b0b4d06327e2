// Counting by table: that common frames take that way, and get libpcap's verdicts on it.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "filters/front/parse.hpp"
#include "filters/plan/plan.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/filters/kernel.hpp"

namespace weir::filters::testing {
namespace {

/// Far enough apart that no two neighbours make one range.
std::uint32_t listed_port(std::uint32_t number) {
    return 7 + 29 * number;
}

/// Nine prefixes in ten are /24. The rest are longer, and need the third level of the trie.
std::string listed_subnet(std::uint32_t number) {
    return fmt::format("10.{}.{}.0/{}", number / 5, number % 5 * 2, number % 10 == 0 ? 26 : 24);
}

std::uint32_t address_near(std::uint32_t number, Dice& dice) {
    return 0x0a000000 | number / 5 << 16 | number % 5 * 2 << 8 | dice.pick({0U, 63U, 64U, 255U});
}

Rules subnets_and_ports(std::uint32_t each, std::uint32_t set_size) {
    Rules rules;
    for (const bool ports : {false, true})
        for (std::uint32_t number = 0; number < each; ++number) {
            if (number % set_size == 0)
                rules.sets.emplace_back();
            rules.sets.back().push_back(
                ports ? fmt::format("{}port {}", number % 2 == 0 ? "" : "tcp ", listed_port(number))
                      : "net " + listed_subnet(number));
        }
    rules.marks = {"net " + listed_subnet(1), "", "not port 36", "net 10.0.0.0/10"};
    return rules;
}

/// Lines that overlap, negate and join the two ends in every way.
Rules tangled_lists(std::uint32_t listed, Dice& dice) {
    Rules rules{.sets = {{}}};
    for (std::uint32_t line = 0; line < 2 * listed; ++line) {
        const char* pattern =
            line < listed ? dice.pick({"net {0}", "not net {0}", "src net {0} and not dst net {1}",
                                       "src net {0} or dst net {1}", "src net {0} and dst net {0}"})
                          : dice.pick({"port {2}", "not tcp port {2}", "udp portrange {2}-{3}",
                                       "src port {2} and not dst port {3}"});
        if (line == listed || dice.one_in(3))
            rules.sets.emplace_back();
        const std::uint32_t number = line % listed;
        rules.sets.back().push_back(fmt::format(fmt::runtime(pattern), listed_subnet(number),
                                                listed_subnet(number + 1), listed_port(number),
                                                listed_port(number + 1)));
    }
    return rules;
}

/// Each set mixes subnets, hosts, ports and flags. Many lines name the same port, host or network.
Rules mixed_kinds(std::uint32_t listed, Dice& dice) {
    Rules rules{.marks = {"net " + listed_subnet(2) + " and port 36"}};
    for (std::uint32_t number = 0; number < listed; ++number) {
        if (number % 2 == 0)
            rules.sets.emplace_back();
        const char* pattern = dice.pick(
            {"tcp port {1}", "udp port {1} or udp portrange {2}-{3}", "dst net {0} and port {1}",
             "tcp dst port {1} and tcp[13] & 2 = 0", "net {0} and port 7",
             "host 10.0.0.0 and port {1}", "net 10.0.0.0/8 and src port {1}"});
        rules.sets.back().push_back("net " + listed_subnet(number));
        rules.sets.back().push_back(fmt::format(fmt::runtime(pattern), listed_subnet(number),
                                                listed_port(number), listed_port(number + 1),
                                                listed_port(number + 1) + 3));
    }
    return rules;
}

struct Ends {
    std::uint32_t source = 0xc6120001;
    std::uint32_t destination = 0xc6130001;
    std::uint32_t source_port = 40000;
    std::uint32_t destination_port = 80;
    std::uint8_t protocol = 6;
    bool ipv6 = false;
    bool tagged = false;
};

void write_at(TestFrame& frame, std::size_t offset, unsigned size, std::uint32_t value) {
    for (; size > 0; value >>= 8)
        frame.bytes[offset + --size] = static_cast<std::uint8_t>(value);
}

TestFrame frame_between(const Ends& ends) {
    TestFrame frame{.bytes = std::vector<std::uint8_t>(90), .length = 90, .weight = {2, 180}};
    const std::size_t transport = ends.ipv6 ? 54 : 34;
    write_at(frame, 12, 3, ends.ipv6 ? 0x86dd60 : 0x080045);
    write_at(frame, ends.ipv6 ? 20 : 23, 1, ends.protocol);
    write_at(frame, 26, 4, ends.source);
    write_at(frame, 30, 4, ends.destination);
    write_at(frame, transport, 2, ends.source_port);
    write_at(frame, transport + 2, 2, ends.destination_port);
    write_at(frame, transport + 12, 1, 0x50);
    if (ends.tagged)
        frame.bytes.insert(frame.bytes.begin() + 12, {0x81, 0, 0, 1});
    return frame;
}

/// Each end is listed or not, and now and then the same as the other or next to it in the list.
TestFrame frame_among(std::uint32_t listed, Dice& dice) {
    const auto any = [&] { return dice.below(dice.one_in(8) ? 3 : listed + listed / 4); };
    const auto other = [&](std::uint32_t one) {
        return dice.one_in(8) ? one + dice.below(2) : any();
    };
    const std::uint32_t subnet = any();
    const std::uint32_t port = any();
    return frame_between({address_near(subnet, dice), address_near(other(subnet), dice),
                          listed_port(port), listed_port(other(port)),
                          dice.pick<std::uint8_t>({6, 6, 17, 132, 1}), dice.one_in(4),
                          dice.one_in(4)});
}

/// Every frame has a common shape, so each must go by table, and get libpcap's verdicts there.
void check_by_table(const Rules& rules, std::uint32_t listed, bool use_kernel, Dice& dice) {
    const Classifier classifier(rules, {});
    const Oracle oracle(rules, {});
    const Engine engine = use_kernel ? kernel_engine(classifier) : user_engine(classifier);
    for (unsigned round = 0; round < 200; ++round) {
        const TestFrame frame = frame_among(listed, dice);
        REQUIRE(oracle.dispute(engine, frame) == "");
        REQUIRE(engine(frame).verdict.by_table);
    }
    CHECK(classifier.counter_slots() < 40 * listed);
    // The rules that the tables do not take are searched before them, in sections of their own.
    const Plan plan = make_plan(parse(rules, {}), Strategy::merged);
    const Section& first = plan.sections.front();
    CHECK(std::holds_alternative<Shortcut>(first.steps[first.entry]));
}

void check_long_lists(bool use_kernel, std::uint32_t each, std::uint32_t set_size) {
    CAPTURE(each, set_size);
    Dice dice(set_size);
    check_by_table(subnets_and_ports(each, set_size), each, use_kernel, dice);
}

/// Whether the frame is counted by table, which must not change what it counts as.
bool goes_by_table(const std::vector<std::string>& lines, const TestFrame& frame,
                   const Dialect& dialect = {}) {
    const Rules rules{.sets = {lines}};
    const Engine engine = user_engine(Classifier(rules, dialect), true);
    CHECK(Oracle(rules, dialect).dispute(engine, frame) == "");
    return engine(frame).verdict.by_table;
}

TestFrame with(std::size_t offset, unsigned size, std::uint32_t value) {
    TestFrame frame = frame_between({});
    write_at(frame, offset, size, value);
    return frame;
}

} // namespace

TEST_CASE("long lists of subnets and ports count by table in user space") {
    check_long_lists(false, 300, GENERATE(5U, 50U, 300U));
}

TEST_CASE("long lists of subnets and ports count by table in the kernel", "[kernel]") {
    check_long_lists(true, 300, GENERATE(5U, 300U));
}

TEST_CASE("a set too large for one search still counts by table", "[kernel]") {
    check_long_lists(true, 1000, 1000);
}

TEST_CASE("lines that join the two ends in every way count by table") {
    Dice dice(GENERATE(0U, 1U, 2U, 3U));
    check_by_table(tangled_lists(120, dice), 120, false, dice);
}

TEST_CASE("many rules of mixed kinds count by table in user space") {
    Dice dice(GENERATE(0U, 1U));
    check_by_table(mixed_kinds(300, dice), 300, false, dice);
}

TEST_CASE("sets for many customers count by table, though all name the same ports") {
    constexpr std::uint32_t customers = 400;
    Rules rules;
    for (std::uint32_t number = 0; number < customers; ++number) {
        const std::string net = "net " + listed_subnet(number);
        rules.sets.push_back({net + " and (port 7 or port 36)", net + " and udp port 65",
                              fmt::format("dst {} and tcp dst port {}", net, listed_port(number))});
    }
    Dice dice(1);
    check_by_table(rules, customers, false, dice);
}

TEST_CASE("many rules of mixed kinds count by table in the kernel", "[kernel]") {
    Dice dice(2);
    check_by_table(mixed_kinds(150, dice), 150, true, dice);
}

TEST_CASE("only frames of a common shape go by table") {
    const std::vector<std::string> lines = {"tcp port 80", "net 198.18.0.0/24", "less 100"};
    CHECK(goes_by_table(lines, frame_between({})));
    CHECK(goes_by_table(lines, frame_between({}), {.literal = true}));
    CHECK(goes_by_table(lines, frame_between({.tagged = true})));
    CHECK(goes_by_table(lines, frame_between({.ipv6 = true})));
    CHECK(goes_by_table(lines, with(20, 2, 0x4000)));
    CHECK_FALSE(goes_by_table(lines, with(20, 2, 1)));
    CHECK_FALSE(goes_by_table(lines, with(14, 1, 0x46)));
    CHECK_FALSE(goes_by_table(lines, with(12, 2, 0x806)));

    TestFrame frame = frame_between({.destination_port = 81});
    frame.bytes.resize(38);
    CHECK(goes_by_table(lines, frame));
    frame.bytes.resize(37);
    CHECK_FALSE(goes_by_table(lines, frame));
    frame = frame_between({.source = 1, .destination_port = 81});
    frame.length = 65536;
    CHECK_FALSE(goes_by_table(lines, frame));
}

TEST_CASE("a frame with a payload that a rule names is left to the searches") {
    const std::vector<std::string> lines = {"tcp[((tcp[12] & 0xf0) >> 2):2] = 0x1603", "udp"};
    CHECK(goes_by_table(lines, with(54, 2, 0x1703)));
    CHECK_FALSE(goes_by_table(lines, with(54, 2, 0x1603)));
    TestFrame bare = with(54, 2, 0x1603);
    bare.bytes.resize(55);
    CHECK(goes_by_table(lines, bare));
}

} // namespace weir::filters::testing
