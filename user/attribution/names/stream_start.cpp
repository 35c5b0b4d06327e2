#include "user/attribution/names/stream_start.hpp"

#include <algorithm>

#include "bpf/clue.h"

namespace weir::attribution {
namespace {

/// A client sends at most ten segments before it waits for an ACK (RFC 6928), and a mirror may
/// show each of them twice.
constexpr std::size_t most_out_of_order = 20;

} // namespace

void StreamStart::begin_at(std::uint32_t sequence) {
    if (first_ && *first_ != sequence)
        *this = {};
    first_ = sequence;
}

void StreamStart::add(std::uint32_t sequence, std::span<const std::uint8_t> payload) {
    if (!append(sequence, payload)) {
        std::size_t held = payload.size();
        for (const Segment& segment : out_of_order_)
            held += segment.payload.size();
        if (out_of_order_.size() < most_out_of_order && held <= 2 * std::size_t{HELLO_BYTES})
            out_of_order_.push_back({sequence, {payload.begin(), payload.end()}});
        return;
    }
    const auto fits = [this](const Segment& held) { return append(held.sequence, held.payload); };
    while (std::erase_if(out_of_order_, fits) > 0) {
    }
}

bool StreamStart::append(std::uint32_t sequence, std::span<const std::uint8_t> payload) {
    if (!first_)
        return false;
    const std::uint32_t offset = sequence - *first_; // Sequence numbers wrap.
    if (offset > bytes_.size())
        return false;
    const auto fresh = payload.subspan(std::min(bytes_.size() - offset, payload.size()));
    const auto kept = fresh.first(std::min(fresh.size(), HELLO_BYTES - bytes_.size()));
    bytes_.insert(bytes_.end(), kept.begin(), kept.end());
    return true;
}

} // namespace weir::attribution
