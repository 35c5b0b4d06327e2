#include "tests/unit/filters/oracle.hpp"

#include <algorithm>
#include <cstring>
#include <memory>

#include <fmt/format.h>

#include "filters/front/libpcap.hpp"
#include "user/common/counter.hpp"

namespace weir::filters::testing {
namespace {

constexpr std::uint32_t still_looping = 0x5717;

bool jumps_back(const sock_filter& insn) {
    return insn.code == (BPF_JMP | BPF_JA) && static_cast<std::int32_t>(insn.k) < 0;
}

/// Clears the scratch memory, which libpcap 1.10 does not, and bounds loops: each jump back goes on
/// in a further copy of the program.
Classic made_safe(const Classic& classic) {
    Classic safe;
    for (std::uint32_t word = 0; word < BPF_MEMWORDS; ++word)
        safe.push_back({BPF_ST, 0, 0, word});
    const unsigned copies = std::any_of(classic.begin(), classic.end(), jumps_back) ? 9 : 1;
    for (unsigned copy = 1; copy <= copies; ++copy)
        for (sock_filter insn : classic) {
            if (jumps_back(insn) && copy == copies)
                insn = {BPF_RET | BPF_K, 0, 0, still_looping};
            else if (jumps_back(insn))
                insn.k += static_cast<std::uint32_t>(classic.size());
            safe.push_back(insn);
        }
    return safe;
}

/// libpcap leaves the ancillary loads to the kernel.
std::vector<pcap_insn> with_ancillary(const Classic& classic, const TestFrame& frame) {
    // This runs for each rule and frame in a build without optimisation, where iterators are slow.
    const auto* first = reinterpret_cast<const pcap_insn*>(classic.data());
    std::vector<pcap_insn> program(first, first + classic.size());
    for (pcap_insn *insn = program.data(), *end = insn + program.size(); insn != end; ++insn) {
        const auto offset = static_cast<std::int32_t>(insn->k);
        if (insn->code == (BPF_ABS | BPF_H) && offset == SKF_AD_OFF + SKF_AD_PKTTYPE)
            *insn = {BPF_LD | BPF_IMM, 0, 0, frame.outbound * 4};
        if (insn->code == (BPF_ABS | BPF_W) && offset == SKF_AD_OFF + SKF_AD_IFINDEX)
            *insn = {BPF_LD | BPF_IMM, 0, 0, frame.ifindex};
    }
    return program;
}

std::string listing(const Classic& classic) {
    std::string text;
    for (const sock_filter& insn : classic)
        text += fmt::format("{{{:#x}, {}, {}, {:#x}}} ", insn.code, insn.jt, insn.jf, insn.k);
    return text;
}

std::string valid_expression(Dice& dice) {
    for (;;)
        try {
            std::string expression = random_expression(dice);
            libpcap_classic(expression);
            return expression;
        } catch (const ExpressionError&) {
            continue; // Such as a division by a constant zero.
        }
}

} // namespace

Classic libpcap_classic(const std::string& expression, int link_type) {
    const std::unique_ptr<pcap_t, decltype(&pcap_close)> handle(pcap_open_dead(link_type, 262144),
                                                                pcap_close);
    bpf_program compiled{};
    if (pcap_compile(handle.get(), &compiled, expression.c_str(), 1, 0) != 0) {
        if (std::string_view(pcap_geterr(handle.get())).ends_with("rejects all packets"))
            return {{BPF_RET | BPF_K, 0, 0, 0}};
        throw ExpressionError(pcap_geterr(handle.get()));
    }
    Classic classic(compiled.bf_len);
    std::memcpy(classic.data(), compiled.bf_insns, classic.size() * sizeof(sock_filter));
    pcap_freecode(&compiled);
    return classic;
}

Oracle::Oracle(const Rules& rules, const Dialect& dialect) {
    const auto compile = [&](const std::string& text) {
        return Rule{text, made_safe(libpcap_classic(text, dialect.link_type)),
                    dialect.link_type == DLT_EN10MB && !dialect.literal && !sees_tags(text)};
    };
    selector_ = compile(rules.selector);
    for (const auto& set : rules.sets)
        std::transform(set.begin(), set.end(), std::back_inserter(sets_.emplace_back()), compile);
    std::transform(rules.marks.begin(), rules.marks.end(), std::back_inserter(marks_), compile);
}

Oracle::Oracle(const std::vector<Classic>& lines) : Oracle(Rules{.sets = {{}}}, Dialect{}) {
    for (const Classic& line : lines)
        sets_[0].push_back({listing(line), made_safe(line)});
}

bool Oracle::matches(const Rule& rule, const TestFrame& frame, bool& spins) {
    std::vector<std::uint8_t> bytes = frame.bytes;
    if (rule.strip_tags && frame.ends_among_tags() && sees_other_tags(rule.text))
        return false;
    if (rule.strip_tags && frame.tag_bytes() > 0)
        bytes.erase(bytes.begin() + 12, bytes.begin() + 12 + frame.tag_bytes());
    const std::vector<pcap_insn> program = with_ancillary(rule.classic, frame);
    const std::uint32_t result = bpf_filter(program.data(), bytes.data(), frame.length,
                                            static_cast<std::uint32_t>(bytes.size()));
    spins = spins || result == still_looping;
    return result != 0;
}

std::optional<Judgement> Oracle::judge(const TestFrame& frame) const {
    bool spins = false;
    const bool selected = matches(selector_, frame, spins);
    const counter weight = selected ? frame.weight : counter{};
    Judgement judgement{{.selected = selected}};
    for (std::size_t bit = 0; bit < marks_.size(); ++bit)
        if (selected && !marks_[bit].text.empty() && matches(marks_[bit], frame, spins))
            judgement.verdict.marks |= 1ULL << bit;
    for (const auto& set : sets_) {
        SetCounts& counts = judgement.sets.emplace_back(SetCounts{.other = weight});
        for (const Rule& line : set) {
            const bool match = matches(line, frame, spins);
            counts.lines.push_back(match ? weight : counter{});
            counts.other = match ? counter{} : counts.other;
        }
    }
    return spins ? std::nullopt : std::optional(judgement);
}

std::string Oracle::difference(const Judgement& right, const Judgement& given) const {
    if (given.verdict.selected != right.verdict.selected)
        return "the selector " + selector_.text;
    if (given.verdict.marks != right.verdict.marks)
        return fmt::format("marks {:#x}, not {:#x}", given.verdict.marks, right.verdict.marks);
    for (std::size_t set = 0; set < sets_.size(); ++set) {
        for (std::size_t line = 0; line < sets_[set].size(); ++line)
            if (!(given.sets.at(set).lines.at(line) == right.sets[set].lines[line]))
                return fmt::format("{} packets for {}", given.sets[set].lines[line].packets,
                                   sets_[set][line].text);
        if (!(given.sets.at(set).other == right.sets[set].other))
            return fmt::format("`other` of set {}", set);
    }
    return "";
}

std::string Oracle::dispute(const Engine& engine, const TestFrame& frame) const {
    const Judgement given = engine(frame);
    const auto right = judge(frame);
    std::string text = right ? difference(*right, given) : "";
    if (text.empty())
        return text;
    text += fmt::format(", on a frame of {} bytes: ", frame.length);
    for (const std::uint8_t byte : frame.bytes)
        text += fmt::format("{:02x}", byte);
    return text;
}

Engine user_engine(const Classifier& classifier, bool cut) {
    return [=](const TestFrame& frame) {
        // A copy of just this size lets the address sanitizer see a read past the end.
        const auto size = std::min<std::size_t>(frame.bytes.size(), cut ? classifier.reach() : ~0U);
        const std::vector<std::uint8_t> bytes(frame.bytes.data(), frame.bytes.data() + size);
        std::vector<counter> slots(classifier.counter_slots());
        const Verdict verdict =
            classifier.classify({bytes.data(), static_cast<std::uint32_t>(size), frame.length,
                                 frame.tag_bytes(), frame.outbound, frame.ifindex, frame.weight},
                                slots);
        return Judgement{verdict,
                         classifier.decode(slots, verdict.selected ? frame.weight : counter{})};
    };
}

Rules random_rules(Dice& dice, std::uint32_t lines) {
    Rules rules{.selector = dice.one_in(4) ? "not (" + valid_expression(dice) + ")" : "",
                .sets = {{}}};
    for (std::uint32_t left = 1 + dice.below(lines); left > 0; --left) {
        if (dice.one_in(10)) {
            rules.marks.resize(64);
            rules.marks[dice.pick({0, 1, 31, 32, 63})] = valid_expression(dice);
            continue;
        }
        if (dice.one_in(3))
            rules.sets.emplace_back();
        rules.sets.back().push_back(valid_expression(dice));
    }
    return rules;
}

} // namespace weir::filters::testing
