// libpcap against both strategies, in user space and in the kernel.
#include <array>
#include <set>

#include <fmt/format.h>

#include "filters/front/libpcap.hpp"
#include "filters/front/program.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/filters/kernel.hpp"

namespace weir::filters::testing {
namespace {

constexpr std::array strategies = {Strategy::plain, Strategy::merged};
constexpr std::array program_types = {BPF_PROG_TYPE_XDP, BPF_PROG_TYPE_SCHED_CLS,
                                      BPF_PROG_TYPE_SOCKET_FILTER};

using MakeEngine = Engine (*)(const Classifier&, Dice&);

Engine in_user_space(const Classifier& classifier, Dice& dice) {
    return user_engine(classifier, dice.one_in(2));
}

Engine in_kernel(const Classifier& classifier, Dice& dice) {
    return kernel_engine(classifier, program_types[dice.below(program_types.size())]);
}

void require_agreement(const Oracle& oracle, const Engine& engine, const TestFrame& frame) {
    if (const std::string dispute = oracle.dispute(engine, frame); !dispute.empty())
        FAIL(dispute);
}

void require_agreement(const Oracle& oracle, const Engine& engine, Dice& dice, unsigned frames) {
    while (frames-- > 0)
        require_agreement(oracle, engine, random_frame(dice));
    for (TestFrame frame = random_frame(dice); !frame.bytes.empty();) {
        frame.bytes.resize(std::min<std::size_t>(frame.bytes.size() - 1, 80));
        require_agreement(oracle, engine, frame);
    }
    SUCCEED();
}

void check_configurations(MakeEngine make, std::uint32_t first_seed, std::uint32_t seeds) {
    unsigned frames = 0;
    unsigned by_table = 0;
    for (std::uint32_t seed = first_seed; seed < first_seed + seeds; ++seed) {
        Dice dice(seed);
        const Rules rules = random_rules(dice, dice.pick({1U, 6U, 40U}));
        const Dialect dialect{.literal = dice.one_in(5)};
        const Oracle oracle(rules, dialect);
        for (const Strategy strategy : strategies) {
            CAPTURE(seed, strategy);
            const Engine engine = make(Classifier(rules, dialect, strategy), dice);
            const auto watched = [&](const TestFrame& frame) {
                Judgement judgement = engine(frame);
                frames += static_cast<unsigned>(strategy == Strategy::merged);
                by_table += static_cast<unsigned>(judgement.verdict.by_table);
                return judgement;
            };
            require_agreement(oracle, watched, dice, 100);
        }
    }
    CHECK(by_table > frames / 8);
    CHECK(by_table < frames - frames / 8);
}

/// Adds the opcodes that run before the first jump or return, which every long frame reaches.
void note_opcodes(const Classic& classic, std::set<std::uint16_t>& seen) {
    for (const sock_filter& insn : classic) {
        seen.insert(insn.code);
        if (BPF_CLASS(insn.code) == BPF_JMP || BPF_CLASS(insn.code) == BPF_RET)
            break;
    }
}

void check_classic_programs(MakeEngine make, std::uint32_t first_seed, std::uint32_t seeds) {
    std::set<std::uint16_t> seen;
    for (std::uint32_t seed = first_seed; seed < first_seed + seeds; ++seed) {
        Dice dice(seed);
        std::vector<Classic> lines(20);
        ParsedRules programs{.sets = {{}}};
        for (Classic& line : lines) {
            line = random_classic(dice);
            note_opcodes(line, seen);
            programs.sets[0].push_back(decode_classic(line, View::raw));
        }
        for (const Strategy strategy : strategies) {
            CAPTURE(seed, strategy);
            require_agreement(Oracle(lines), make(Classifier(programs, strategy), dice), dice, 50);
        }
    }
    const std::vector<std::uint16_t> all = classic_opcodes();
    CHECK(all.size() == 49);
    CHECK(seen == std::set(all.begin(), all.end()));
}

/// A chain of `terms` terms, with every way in which one term's meaning depends on those before.
std::string long_expression(Dice& dice, unsigned terms) {
    std::string text;
    for (bool after_port = false; terms > 0; --terms) {
        text += dice.one_in(6) ? "not " : "";
        if (terms > 14 && dice.one_in(12)) {
            text += "(" + long_expression(dice, 14) + ")";
            terms -= 13;
        } else if (after_port && !dice.one_in(3)) {
            text += dice.one_in(5) ? "https" : std::to_string(dice.port());
        } else if ((after_port = dice.one_in(2))) {
            text +=
                dice.pick({"port ", "tcp dst port ", "udp src or dst port ", "src port 1 || port ",
                           "port (1||2||3||4||5||6||7||8||9||10||11||22||53) or "});
            text += std::to_string(dice.port());
        } else {
            text += dice.pick({"ip6", "arp", "len > 70", "host 198.18.0.1", "src net 10",
                               "tcp[13] & 2 = 2", "(udp and ip)", "(ip[8] & 64) = 64", "vlan",
                               "mpls", "tcp and udp"});
        }
        if (terms > 1)
            text += dice.one_in(5) ? " and " : " or ";
    }
    return text;
}

/// Subnets, ports, hosts and header tests, in sets of the given size.
Rules many_rules(std::size_t count, std::size_t set_size) {
    Rules rules;
    Dice dice(7);
    for (std::size_t i = 0; i < count; ++i) {
        const std::uint32_t n = dice.one_in(20) ? dice.below(3) : dice.below(65536);
        const char* pattern = dice.pick(
            {"net 198.{0}.{1}.0/24", "net 198.{0}.{1}.0/24", "port {2}", "tcp dst port {2}",
             "udp portrange {2}-{3}", "host 198.{0}.0.{1} and port {2}", "net 2001:db8:{2:x}::/48",
             "src net 198.{0}.0.0/16 and not tcp port {2}", "ip[8] = {1} and greater {0}",
             "tcp[((tcp[12] & 0xf0) >> 2):2] = {2}"});
        const std::uint32_t port = n < 3 ? dice.port() : n;
        if (i % set_size == 0)
            rules.sets.emplace_back();
        rules.sets.back().push_back(fmt::format(fmt::runtime(pattern), (18 + n / 256) % 256,
                                                n % 256, port, std::min(port + 9, 65535U)));
    }
    return rules;
}

void check_long_frames(MakeEngine make) {
    const Rules rules{
        .sets = {{"ether[32766:4] & 1 = 1", "ether[65532:4] & 1 = 1", "not ether[65533:4] = 0",
                  "ether[ether[0:2]:2] & 1 = 1", "ether[ether[0:4] + 40000] & 1 = 1"}}};
    Dice dice(1);
    for (const Strategy strategy : strategies) {
        const Engine engine = make(Classifier(rules, {}, strategy), dice);
        for (unsigned round = 0; round < 40; ++round) {
            TestFrame frame{std::vector<std::uint8_t>(dice.pick({32769, 32770, 65535, 65536}))};
            for (std::size_t at = 0; at < frame.bytes.size(); at += 1 + at % 3)
                frame.bytes[at] =
                    static_cast<std::uint8_t>(at < 2 && round % 2 == 0 ? 0 : dice.word());
            require_agreement(Oracle(rules, {}), engine, frame);
        }
    }
    SUCCEED();
}

} // namespace

TEST_CASE("random configurations get libpcap's verdicts in user space") {
    check_configurations(in_user_space, 0, 200);
}

TEST_CASE("random configurations get libpcap's verdicts in the kernel", "[kernel]") {
    check_configurations(in_kernel, 1000, rounds(150));
}

TEST_CASE("every classic opcode does what libpcap's does, in user space") {
    check_classic_programs(in_user_space, 0, 60);
}

TEST_CASE("every classic opcode does what libpcap's does, in the kernel", "[kernel]") {
    check_classic_programs(in_kernel, 1000, 15 + rounds(50));
}

TEST_CASE("offsets beyond 16 bits work in user space") {
    check_long_frames(in_user_space);
}

TEST_CASE("offsets beyond 16 bits work in the kernel", "[kernel]") {
    check_long_frames(in_kernel);
}

TEST_CASE("4096 mixed rules load and count", "[kernel]") {
    const Rules rules = many_rules(4096, GENERATE(5, 4096));
    const Classifier classifier(rules, {});
    const Oracle oracle(rules, {});
    const std::array engines = {user_engine(classifier), kernel_engine(classifier)};
    Dice dice(1);
    for (std::uint32_t round = 0; round < rounds(60); ++round)
        require_agreement(oracle, engines[round % 2], random_frame(dice));
    CHECK(classifier.emit({}).size() > 1);
}

TEST_CASE("other link types get libpcap's verdicts") {
    const int link_type = GENERATE(DLT_NULL, DLT_RAW, DLT_LINUX_SLL, DLT_LINUX_SLL2, DLT_PPP,
                                   DLT_IEEE802_11, DLT_IEEE802_11_RADIO, DLT_PPI, DLT_PFLOG);
    const Rules rules{.sets = {{"ip", "tcp", "not udp port 53"}, {"net 198.18.0.0/23", "less 70"}}};
    const Dialect dialect{.link_type = link_type};
    const Oracle oracle(rules, dialect);
    const Engine engine = user_engine(Classifier(rules, dialect), true);
    Dice dice(1);
    CAPTURE(link_type);
    for (unsigned round = 0; round < 1000; ++round) {
        // Slid along, an Ethernet frame's type and IP header fall where these links have theirs.
        TestFrame frame = random_frame(dice);
        frame.bytes.insert(frame.bytes.begin(), 2, 0);
        const auto skipped = std::min<std::size_t>(dice.pick({0, 12, 14, 16}), frame.bytes.size());
        frame.bytes.erase(frame.bytes.begin(), frame.bytes.begin() + static_cast<int>(skipped));
        require_agreement(oracle, engine, frame);
    }
    SUCCEED();
}

TEST_CASE("a long expression, compiled term by term, means what it does to libpcap") {
    unsigned compiled = 0;
    for (std::uint32_t seed = 0; seed < 150; ++seed) {
        Dice dice(seed);
        const Rules rules{.sets = {{long_expression(dice, 13 + dice.below(20))}}};
        const std::string& expression = rules.sets[0][0];
        CAPTURE(expression);
        try {
            libpcap_classic(expression);
        } catch (const ExpressionError&) { // Such as `vlan` after `mpls`.
            CHECK_THROWS_AS(Classifier(rules, {}), ExpressionError);
            continue;
        }
        ++compiled;
        const Oracle oracle(rules, {});
        const Engine engine = user_engine(Classifier(rules, {}));
        for (int round = 0; round < 100; ++round) {
            TestFrame frame = random_frame(dice);
            frame.bytes.resize(200); // libpcap's optimiser may reorder tests, and so short reads.
            require_agreement(oracle, engine, frame);
        }
    }
    CHECK(compiled > 100);
}

} // namespace weir::filters::testing
