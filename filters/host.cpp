#include "filters/host.hpp"

#include <cstring>

#include <endian.h>

#include "filters/interpret.hpp"

namespace weir::filters {

/// Takes one frame through the nodes.
class HostPlan::Walker {
public:
    Walker(const HostPlan& host, const FrameView& frame, std::span<counter> slots)
        : host_(host), reader_(frame), weight_(frame.weight), slots_(slots) {
        indexes_[0] = 0;
    }

    Verdict walk() {
        for (const Node* node = host_.entry_; node != nullptr;) {
            while (node->kind == Node::Kind::field)
                node = follow(*node, read(node->field));
            if (node->kind == Node::Kind::count) {
                count(node->slot);
                node = node->next;
            } else if (node->kind == Node::Kind::done) {
                return {.marks = marks_};
            } else if (node->kind == Node::Kind::length) {
                node = follow(*node, reader_.property(Property::length));
            } else {
                node = take_step(*node);
            }
        }
        return {.selected = false};
    }

private:
    /// Up to here a scan beats a search.
    static constexpr std::size_t max_scanned_arms = 12;

    static const Node* follow(const Node& node, Value value) {
        if (value >= node.likely.low && value <= node.likely.high)
            return node.next;
        if (value >= absent)
            return node.otherwise;
        const Arm* arm = node.arms.data();
        if (node.arms.size() <= max_scanned_arms) {
            while (arm->last < value)
                ++arm;
            return arm->to;
        }
        for (std::size_t left = node.arms.size(); left > 1; left -= left / 2)
            arm += arm[left / 2 - 1].last < value ? left / 2 : 0;
        return arm->to;
    }

    Value read(const Field& field) {
        const std::span<const std::uint8_t> bytes = reader_.bytes(field.view);
        const std::uint64_t end = index(field.index) + field.end;
        if (end > bytes.size())
            return absent;
        std::uint32_t word = 0;
        std::memcpy(&word, &bytes[end - sizeof word], sizeof word);
        return be32toh(word) & field.mask;
    }

    Value index(std::uint8_t number) {
        if (UNLIKELY((known_indexes_ >> number & 1) == 0))
            work_out_index(number);
        return indexes_[number];
    }

    [[gnu::noinline]] void work_out_index(std::uint8_t number) {
        const Index& form = host_.indexes_[number];
        const Value length = read(form.field);
        indexes_[number] =
            length == absent ? absent : (length << 32 >> form.shift) + index(form.start);
        known_indexes_ |= 1U << number;
    }

    void count(std::uint32_t slot) {
        slots_[slot].packets += weight_.packets;
        slots_[slot].bytes += weight_.bytes;
    }

    /// The general case. Returns nothing for a frame that is not selected.
    [[gnu::noinline]] const Node* take_step(const Node& node) {
        if (const auto* test = std::get_if<Test>(node.step))
            return follow(node, evaluate(host_.terms_, test->term, reader_, matched_));
        if (const auto* run = std::get_if<Run>(node.step))
            return interpret(run->program, reader_) ? node.next : node.otherwise;
        if (const auto* effect = std::get_if<Effect>(node.step)) {
            if (effect->slot)
                count(*effect->slot);
            marks_ += effect->marks;
            matched_ += effect->matched;
        } else if (std::holds_alternative<Reset>(*node.step)) {
            matched_ = 0;
        }
        return node.next;
    }

    const HostPlan& host_;
    FrameReader reader_;
    counter weight_;
    std::span<counter> slots_;
    std::uint64_t marks_ = 0;
    std::uint32_t matched_ = 0;
    std::uint32_t known_indexes_ = 1;
    std::array<Value, max_indexes> indexes_; // Only the known ones are set.
};

Verdict HostPlan::classify(const FrameView& frame, std::span<counter> slots) const {
    return Walker(*this, frame, slots).walk();
}

} // namespace weir::filters
