// Random rules and frames, drawn from the same few addresses and ports so that they often meet.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <span>
#include <string>
#include <vector>

#include <linux/filter.h>

#include "filters/compiler.hpp"

namespace weir::filters::testing {

using Classic = std::vector<sock_filter>;

class Dice {
public:
    /// A fuzzer's bytes, if given, decide the first throws.
    explicit Dice(std::uint32_t seed, std::span<const std::uint8_t> script = {})
        : random_(seed), script_(script) {}

    std::uint32_t word() { return static_cast<std::uint32_t>(random_()); }
    bool one_in(std::uint32_t odds) { return below(odds) == 0; }

    std::uint32_t below(std::uint32_t limit) {
        if (script_.empty() || limit > 256)
            return word() % limit;
        const std::uint32_t thrown = script_.front();
        script_ = script_.subspan(1);
        return thrown % limit;
    }

    template <typename Choice>
    Choice pick(std::initializer_list<Choice> choices) {
        return choices.begin()[below(static_cast<std::uint32_t>(choices.size()))];
    }

    std::uint32_t port() { return pick({20U, 22U, 53U, 80U, 443U, 6081U, 40000U}) + below(5) / 3; }
    std::uint32_t address() {
        return pick({0xc6120000U, 0xc6120100U, 0xc6120200U, 0x0a000000U}) + below(3);
    }

private:
    std::mt19937 random_;
    std::span<const std::uint8_t> script_;
};

struct TestFrame {
    std::vector<std::uint8_t> bytes;
    std::uint32_t length = 0;
    std::uint32_t outbound = 0;
    std::uint32_t ifindex = 0;
    counter weight{1, 1};

    /// The length of the first three VLAN tags, as far as they were captured.
    [[nodiscard]] std::uint32_t tag_bytes() const;
    /// Whether it ends before the EtherType that follows its VLAN tags.
    [[nodiscard]] bool ends_among_tags() const;
};

std::string random_expression(Dice& dice);

/// Valid classic BPF without loops, which may hold any opcode.
Classic random_classic(Dice& dice);

/// Every opcode that libpcap's interpreter runs.
std::vector<std::uint16_t> classic_opcodes();

/// An Ethernet frame, which may be tagged, tunnelled, damaged or cut short.
TestFrame random_frame(Dice& dice);

} // namespace weir::filters::testing
