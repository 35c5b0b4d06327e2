// Runs a filter's tcpdump text on sampled packets. So the figures of a filter describe the very
// text that an operator gets.
#pragma once

#include <optional>
#include <string>

#include "filters/compiler.hpp"
#include "user/model/attack.hpp"

namespace weir::detect {

/// The headers that an ordinary host would give a packet of this flow, with the flow's mean length.
Headers typical_headers(const WeightedFlow& flow, unsigned link_bytes = 0);

/// The size of a packet's IP header with its extensions.
inline unsigned ip_header_of(const Headers& headers) {
    return 4U * headers.framing.ip_words;
}

/// A tcpdump expression, read as tcpdump reads it. An empty one matches nothing.
class Expression {
public:
    /// Throws filters::ExpressionError if the text is past the compiler's limits.
    explicit Expression(const std::string& text);

    [[nodiscard]] bool matches(std::span<const std::uint8_t> frame) const;

private:
    std::optional<filters::Classifier> classifier_;
};

/// Packets, written out again as the Ethernet frames that they were. Only the headers are there.
class Frames {
public:
    /// The packets must outlive this.
    explicit Frames(PacketSpan packets);

    [[nodiscard]] PacketSpan packets() const { return packets_; }
    /// The packets that the expression matches, and those that it does not.
    [[nodiscard]] PacketSample matching(const Expression& expression) const {
        return choose(expression, true);
    }
    [[nodiscard]] PacketSample passing(const Expression& expression) const {
        return choose(expression, false);
    }

private:
    [[nodiscard]] PacketSample choose(const Expression& expression, bool is_match) const;

    PacketSpan packets_;
    std::vector<std::uint8_t> bytes_;
    std::vector<std::uint32_t> starts_; ///< Of each frame in `bytes_`, and the end of the last.
};

} // namespace weir::detect
