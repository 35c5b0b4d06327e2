#include <fmt/format.h>

#include "filters/front/piecewise.hpp"
#include "filters/front/program.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/filters/kernel.hpp"

namespace weir::filters::testing {
namespace {

TestFrame from_hex(const std::string& hex) {
    TestFrame frame;
    for (std::size_t i = 0; i < hex.size(); i += 2)
        frame.bytes.push_back(static_cast<std::uint8_t>(std::stoi(hex.substr(i, 2), nullptr, 16)));
    frame.length = static_cast<std::uint32_t>(frame.bytes.size());
    return frame;
}

std::string repeated(const std::string& text, std::size_t times) {
    std::string all;
    while (times-- > 0)
        all += text;
    return all;
}

std::string tcp_header(int flags) {
    return fmt::format("9c400050000000000000000050{:02x}200000000000", flags);
}

TestFrame ipv4_syn(const std::string& tags = "", const std::string& destination = "c6120002") {
    return from_hex(repeated("02", 12) + tags + "0800450000280000000040060000c6120001" +
                    destination + tcp_header(2));
}

TestFrame ipv6_tcp(int flags, std::size_t extension_headers = 0) {
    std::string headers = extension_headers == 0 ? "06" : "3c";
    headers += "40" + repeated("20", 32);
    for (std::size_t left = extension_headers; left > 0; --left)
        headers += (left == 1 ? "06" : "3c") + repeated("00", 7);
    return from_hex(repeated("02", 12) + "86dd600000000014" + headers + tcp_header(flags));
}

Classifier one_line(const std::string& expression, const Dialect& dialect = {}) {
    return {Rules{.sets = {{expression}}}, dialect};
}

bool counts(const std::string& expression, const TestFrame& frame, const Dialect& dialect = {}) {
    return user_engine(one_line(expression, dialect))(frame).sets[0].lines[0].packets == 1;
}

std::string offered_form(const std::string& expression) {
    const auto warnings = review(expression);
    REQUIRE(warnings.size() == 1);
    CHECK_THAT(warnings[0], ContainsSubstring("cannot match IPv6"));
    return warnings[0].substr(warnings[0].find("write: ") + 7);
}

} // namespace

TEST_CASE("expressions see through up to three tags, unless they look at them") {
    const TestFrame tagged = ipv4_syn("81004064");
    CHECK(counts("net 198.18.0.0/16", ipv4_syn()));
    CHECK(counts("net 198.18.0.0/16", tagged));
    CHECK_FALSE(counts("net 198.18.0.0/16", tagged, {.literal = true}));
    CHECK(counts("port 80", ipv4_syn("88a800019100000281000003")));
    CHECK_FALSE(counts("port 80", ipv4_syn(repeated("81000001", 4))));
    CHECK(counts("vlan 100 and port 80", tagged));
    CHECK(counts("ether src 2:2:2:2:2:2 and len = 58 and tcp", tagged));
}

TEST_CASE("sees_tags knows the ways to look at a tag") {
    for (const char* expression :
         {"vlan", "tcp or (vlan 5)", "ether[12:2] = 0x800", "link [0] & 1 = 1",
          "len - ether[0] > 1", "ether proto 0x8100", "ether proto 34984",
          "ether proto (0x800 or 0x9100)", "ether proto \\ip or 0x8100"}) {
        CAPTURE(expression);
        CHECK(sees_tags(expression));
    }
    for (const char* expression : {"", "ether", "port 33024", "ether host 2:0:0:0:81:0",
                                   "host vlan7.example", "ether proto 0x800 and port 0x8100"}) {
        CAPTURE(expression);
        CHECK_FALSE(sees_tags(expression));
    }
}

TEST_CASE("a rule that can never match gets a warning and counts nothing") {
    const std::string expression = GENERATE("ip and ip6", "tcp[13] & 2 != 0 and ip6", "ip[8] > 255",
                                            "less 10 and greater 20", "tcp and udp");
    CAPTURE(expression);
    REQUIRE(review(expression).size() == 1);
    CHECK_THAT(review(expression)[0], ContainsSubstring("never match"));
    const SetCounts set = user_engine(one_line(expression))(ipv4_syn()).sets[0];
    CHECK(set.lines[0].packets == 0);
    CHECK(set.other.packets == 1);
}

TEST_CASE("tcp[] gets a warning with a form that matches IPv6 too") {
    const std::string expression = GENERATE(
        "tcp[tcpflags] & tcp-syn != 0", "port 80 and ((tcp[13] & 2) = 2 or udp[8:2] = 1)",
        "tcp[(tcp[12] >> 4) + 8:1] & (tcp-syn|tcp-fin) == tcp-syn", "!(tcp[13]&2=0) && tcp");
    const std::string form = offered_form(expression);
    CAPTURE(form);
    CHECK(counts(form, ipv4_syn()));
    CHECK(counts(form, ipv6_tcp(0x02)));
    CHECK_FALSE(counts(form, ipv6_tcp(0x10)));
    CHECK(review(form).empty());
}

TEST_CASE("rules that cover IPv6, or mean IPv4 alone, get no warning") {
    for (const char* expression : {"", "tcp port 80", "icmp[icmptype] = icmp-echo", "ip[8] < 5",
                                   "ip and tcp[13] = 2", "host 192.0.2.1 and udp[8] = 0"})
        CHECK(review(expression) == std::vector<std::string>{});
}

TEST_CASE("invalid and hostile expressions are refused with the cause") {
    CHECK_THROWS_WITH(review("tcp port"), ContainsSubstring("syntax error"));
    CHECK_THROWS_WITH(review("ip[0] / 0 = 1"), ContainsSubstring("division by zero"));
    CHECK_THROWS_WITH(review(std::string("tcp\0 or udp", 11)), ContainsSubstring("NUL"));
    CHECK_THROWS_WITH(review(repeated("(", 65) + "tcp" + repeated(")", 65)),
                      ContainsSubstring("nest"));
    CHECK_THROWS_WITH(review(repeated("tcp or ", 3000) + "udp"), ContainsSubstring("longer than"));
    CHECK_THROWS_WITH(review(repeated("tcp or ", 512) + "udp"), ContainsSubstring("512 tests"));
    CHECK_THROWS_AS(one_line("ether host 2:0:0:0:0:1", {.link_type = 12}), ExpressionError);
    CHECK_NOTHROW(review(repeated("(", 64) + "tcp" + repeated(")", 64)));
}

TEST_CASE("a list that is compiled term by term still becomes a search") {
    std::string hosts = "host 198.18.0.2";
    for (int i = 0; i < 299; ++i)
        hosts += fmt::format(" or 10.{}.{}.1", i / 200, i % 200);
    const Classifier classifier = one_line(hosts);
    const Engine engine = user_engine(classifier);
    CHECK(engine(ipv4_syn()).sets[0].lines[0].packets == 1);
    CHECK(engine(ipv4_syn("", "0a016201")).sets[0].lines[0].packets == 1);
    CHECK(engine(ipv4_syn("", "0a016301")).sets[0].lines[0].packets == 0);
    const Classifier plain(Rules{.sets = {{hosts}}}, {}, Strategy::plain);
    CHECK(classifier.emit({}).at(0).size() < plain.emit({}).at(0).size() / 3);
}

TEST_CASE("libpcap is given no more than one term of a long list") {
    std::vector<std::string> given;
    const CompileWhole note = [&](const std::string& text) {
        given.push_back(text);
        return libpcap_classic(text);
    };
    const std::string list = "port 1" + repeated(" or 2", 59);
    for (const std::string& expression : {list, "vlan and not (" + list + ")"}) {
        given.clear();
        REQUIRE(is_slow_to_compile(expression));
        CHECK(compile_piecewise(expression, note));
        CHECK(std::ranges::max(given, {}, &std::string::size).size() < 40);
    }
    CHECK_THROWS_WITH(review(list + " or no-such-port"), ContainsSubstring("unknown port"));
    CHECK_THROWS_WITH(review(list + " or"), ContainsSubstring("syntax error"));
    CHECK_THROWS_WITH(review(list + " or tcp or 3"), ContainsSubstring("syntax error"));
}

TEST_CASE("invalid classic BPF is refused") {
    const sock_filter accept{BPF_RET | BPF_K, 0, 0, 1};
    for (const Classic& classic :
         {Classic{}, Classic{{BPF_LD | BPF_IMM, 0, 0, 0}}, Classic{{BPF_ST, 0, 0, 16}, accept},
          Classic{{BPF_JMP | BPF_JEQ, 1, 0, 0}, accept}, Classic{{0xff, 0, 0, 0}, accept}})
        CHECK_THROWS_AS(decode_classic(classic, View::raw), ExpressionError);
}

TEST_CASE("protochain follows eight headers") {
    CHECK(counts("ip6 protochain 6", ipv6_tcp(2, 8)));
    CHECK_FALSE(counts("ip6 protochain 6", ipv6_tcp(2, 9)));
    CHECK(counts("not ip6 protochain 17 and ip6 protochain 6", ipv6_tcp(2, 8)));
}

TEST_CASE("ip broadcast uses the netmask, if there is one") {
    CHECK(counts("ip broadcast", ipv4_syn("", "ffffffff")));
    CHECK(counts("ip broadcast", ipv4_syn("", "ffffffff"), {.netmask = 0xffffffff}));
    CHECK_FALSE(counts("ip broadcast", ipv4_syn("", "c61200ff")));
    CHECK(counts("ip broadcast", ipv4_syn("", "c61200ff"), {.netmask = 0xffffff00}));
}

TEST_CASE("reach is what the rules can read, and no more") {
    CHECK(one_line("less 100").reach() == 0);
    CHECK(one_line("ether[20:2] = 1").reach() == 22);
    CHECK(one_line("port 80").reach() == 12 + 14 + 60 + 4);
    CHECK(one_line("tcp[((tcp[12] & 0xf0) >> 2):4] = 1").reach() == 12 + 14 + 60 + 60 + 4);
    CHECK(one_line("ip[len - 20] = 0").reach() == FRAME_REACH_MAX);
}

TEST_CASE("no rules make no pieces") {
    CHECK(Classifier(Rules{}, {}).emit({}).empty());
}

TEST_CASE("rules too large for the kernel's chain are refused") {
    const std::string awkward = "ip6 protochain 6 or ip6 protochain 17";
    const Classifier classifier(Rules{.sets = {std::vector(4096, awkward)}}, {}, Strategy::plain);
    CHECK_THROWS_WITH(classifier.emit({}), ContainsSubstring("remove some"));
}

TEST_CASE("the disassembly is in the verifier's notation") {
    const std::string text = disassemble(one_line("udp dst port 53").emit({2}).at(0));
    for (const char* line : {"r1 = map[frames]", "r0 = *(u16 *)(r9 +12)", "r0 = be16 r0",
                             " 0x35 goto pc+", "r1 += r4", "call bpf_tail_call", "exit"})
        CHECK_THAT(text, ContainsSubstring(line));
}

} // namespace weir::filters::testing
