// The translator against libpcap. The first byte says whether the rest is classic BPF, or steers
// the generator of configurations.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "filters/front/program.hpp"
#include "tests/unit/filters/oracle.hpp"

namespace weir::filters::testing {
namespace {

using Bytes = std::span<const std::uint8_t>;

void require_agreement(const Oracle& oracle, const Classifier& classifier, Dice& dice) {
    for (const Piece& piece : classifier.emit({}))
        disassemble(piece);
    const Engine engine = user_engine(classifier, dice.one_in(2));
    for (int round = 0; round < 8; ++round)
        if (const std::string dispute = oracle.dispute(engine, random_frame(dice));
            !dispute.empty()) {
            std::fprintf(stderr, "libpcap disagrees: %s\n", dispute.c_str());
            std::abort();
        }
}

void fuzz_configuration(Bytes script) {
    Dice dice(static_cast<std::uint32_t>(script.size()), script);
    const Rules rules = random_rules(dice, 8);
    const Dialect dialect{.literal = dice.one_in(4)};
    review(rules.selector, dialect);
    for (const Strategy strategy : {Strategy::plain, Strategy::merged})
        require_agreement(Oracle(rules, dialect), Classifier(rules, dialect, strategy), dice);
}

/// Whether libpcap's interpreter, which trusts its compiler, has a defined result.
bool suits_libpcap(const sock_filter& insn) {
    if (insn.code == (BPF_ALU | BPF_DIV) || insn.code == (BPF_ALU | BPF_MOD))
        return insn.k != 0;
    return insn.k < 32 || (insn.code != (BPF_ALU | BPF_LSH) && insn.code != (BPF_ALU | BPF_RSH));
}

void fuzz_classic(Bytes bytes) {
    Classic classic(std::min<std::size_t>(bytes.size() / sizeof(sock_filter), 64) + 1,
                    {BPF_RET | BPF_A, 0, 0, 0});
    std::memcpy(classic.data(), bytes.data(), (classic.size() - 1) * sizeof(sock_filter));
    ParsedRules programs;
    try {
        programs.sets = {{decode_classic(classic, View::raw)}};
    } catch (const ExpressionError&) {
        return;
    }
    if (!std::all_of(classic.begin(), classic.end(), suits_libpcap))
        return;
    Dice dice(static_cast<std::uint32_t>(bytes.size()));
    for (const Strategy strategy : {Strategy::plain, Strategy::merged})
        require_agreement(Oracle(std::vector<Classic>{classic}), Classifier(programs, strategy),
                          dice);
}

} // namespace
} // namespace weir::filters::testing

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    if (size == 0)
        return 0;
    if (data[0] % 2 == 0)
        weir::filters::testing::fuzz_configuration({data + 1, size - 1});
    else
        weir::filters::testing::fuzz_classic({data + 1, size - 1});
    return 0;
}
