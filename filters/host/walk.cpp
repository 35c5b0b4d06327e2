// Links a plan's steps into nodes, and walks them for each frame.
#include "filters/host/walk.hpp"

#include <algorithm>
#include <cstring>
#include <map>

#include <endian.h>

#include "filters/host/interpret.hpp"

namespace weir::filters {

class UserSpacePlan::Linker {
public:
    explicit Linker(UserSpacePlan& plan) : plan_(plan), terms_(plan.terms_) {}

    /// Puts the section in front of those linked so far.
    void prepend(const Section& section) {
        first_ = plan_.nodes_.data() + plan_.nodes_.size();
        for (const Step& step : section.steps)
            plan_.nodes_.emplace_back(std::visit(*this, step)).step = &step;
        plan_.entry_ = at(section.entry);
    }

    Node operator()(const End& /*end*/) const { return {}; }
    Node operator()(const Discard& /*discard*/) const { return {}; }
    Node operator()(const Reset& /*reset*/) const { return {.next = at(end_of_section)}; }

    Node operator()(const Shortcut& /*shortcut*/) const {
        return {.next = plan_.nodes_.data(), .otherwise = at(end_of_section)};
    }

    Node operator()(const Run& run) const {
        return {.next = at(run.if_match), .otherwise = at(run.otherwise)};
    }

    Node operator()(const Effect& effect) const {
        const bool only_counts = effect.slot && effect.marks == 0 && effect.matched == 0;
        return {.kind = only_counts ? Node::Kind::count : Node::Kind::step,
                .slot = effect.slot.value_or(0),
                .next = at(effect.next)};
    }

    Node operator()(const Test& test) {
        Node node = reader_of(test.term);
        for (const Edge& edge : test.edges)
            node.arms.push_back({edge.last, at(edge.to)});
        const std::vector<std::uint64_t> widths = widths_of(test, terms_);
        const auto widest = static_cast<std::size_t>(
            std::max_element(widths.begin(), widths.end()) - widths.begin());
        node.likely_low = widest == 0 ? 0 : node.arms[widest - 1].last + 1;
        node.likely_span = node.arms[widest].last - node.likely_low;
        node.next = node.arms[widest].to;
        node.otherwise = at(test.if_absent);
        return node;
    }

private:
    [[nodiscard]] const Node* at(StepId step) const {
        return step == end_of_section ? plan_.entry_ : first_ + step;
    }

    Node reader_of(TermId id) {
        if (const auto field = field_of(id))
            return {.kind = Node::Kind::field, .field = *field};
        if (terms_[id].kind == Term::Kind::property &&
            static_cast<Property>(terms_[id].value) == Property::length)
            return {.kind = Node::Kind::field, .field = {4, max_word, length_origin}};
        return {};
    }

    /// If the term is "something `op` constant", makes it the something, and returns the constant.
    std::optional<std::uint32_t> peel(TermId& id, Operator op) const {
        const auto constant = terms_.constant_operand(id, op);
        if (constant)
            id = terms_[id].left;
        return constant;
    }

    std::optional<Field> field_of(TermId id) {
        const std::uint32_t mask = peel(id, Operator::bit_and).value_or(max_word);
        const Term& load = terms_[id];
        const std::uint32_t end = load.access.offset + load.access.size; // Below 4 if it wraps.
        if (load.kind != Term::Kind::load || end < 4)
            return std::nullopt;
        const auto index = index_number(load.left);
        if (!index)
            return std::nullopt;
        const std::size_t origin = *index * views + static_cast<std::size_t>(load.access.view);
        return Field{end, mask & load.range.high, static_cast<std::uint32_t>(origin)};
    }

    std::optional<Index> index_of(TermId id) {
        if (terms_[id].range.high == max_word)
            return std::nullopt; // It may wrap.
        std::optional<std::uint8_t> start = 0;
        if (terms_[id].kind == Term::Kind::operation && terms_[id].op == Operator::add) {
            start = index_number(terms_[id].right);
            id = terms_[id].left;
        }
        const std::uint32_t left = peel(id, Operator::shift_left).value_or(0);
        const std::uint32_t right = left == 0 ? peel(id, Operator::shift_right).value_or(0) : 0;
        const auto field = field_of(id);
        if (!field || !start || left >= 32 || right >= 32)
            return std::nullopt;
        return Index{*field, static_cast<std::uint8_t>(32 - left + right), *start};
    }

    std::optional<std::uint8_t> index_number(TermId id) {
        if (const auto known = numbers_.find(id); known != numbers_.end())
            return known->second;
        const auto index = index_of(id);
        if (!index || plan_.indexes_.size() == max_indexes)
            return std::nullopt;
        plan_.indexes_.push_back(*index);
        return numbers_[id] = static_cast<std::uint8_t>(plan_.indexes_.size() - 1);
    }

    UserSpacePlan& plan_;
    const Terms& terms_;
    const Node* first_ = nullptr;
    std::map<TermId, std::uint8_t> numbers_{{Terms::zero, 0}};
};

UserSpacePlan::UserSpacePlan(const Plan& plan)
    : terms_(plan.terms), tables_(plan.tables), indexes_(1) {
    for (const Section& section : plan.sections) {
        const auto* shortcut = std::get_if<Shortcut>(&section.steps[section.entry]);
        if (shortcut == nullptr)
            break;
        leading_.push_back(shortcut);
    }
    std::size_t count = 1;
    for (const Section& section : plan.sections)
        count += section.steps.size();
    nodes_.reserve(count); // Nodes point at each other, so they must not move.
    entry_ = &nodes_.emplace_back(Node{.kind = Node::Kind::done});
    Linker linker(*this);
    for (std::size_t i = plan.sections.size(); i-- > leading_.size();)
        linker.prepend(plan.sections[i]);
}

/// Takes one frame through the nodes.
class UserSpacePlan::Walker {
public:
    Walker(const UserSpacePlan& plan, const FrameView& frame, std::span<counter> slots)
        : plan_(plan), reader_(frame), weight_(frame.weight), slots_(slots),
          length_(htobe32(frame.length)) {
        origins_[length_origin] = reinterpret_cast<const std::uint8_t*>(&length_);
        bytes_after_[length_origin] = sizeof length_;
        set_index(0, 0);
        for (std::size_t number = 1; number < plan.indexes_.size(); ++number)
            set_index(number, value_of(plan.indexes_[number]));
    }

    // Few kinds are told apart here, or the compiler makes a jump table, which predicts badly.
    Verdict walk() {
        for (const Node* node = plan_.entry_; node != nullptr;) {
            while (is_present(node->field))
                node = follow(*node, read(node->field));
            if (node->kind == Node::Kind::count) {
                count(node->slot);
                node = node->next;
            } else if (node->kind == Node::Kind::done) {
                return {.marks = marks_, .by_table = by_table_};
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
        if (LIKELY(value - node.likely_low <= node.likely_span))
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

    [[nodiscard]] bool is_present(const Field& field) const {
        return field.end <= bytes_after_[field.origin];
    }

    [[nodiscard]] std::uint32_t read(const Field& field) const {
        std::uint32_t word = 0;
        std::memcpy(&word, origins_[field.origin] + field.end - sizeof word, sizeof word);
        return be32toh(word) & field.mask;
    }

    /// An index depends only on those before it.
    [[nodiscard]] Value value_of(const Index& index) const {
        if (!is_present(index.field))
            return absent;
        return (Value{read(index.field)} << 32 >> index.shift) + indexes_[index.start];
    }

    void set_index(std::size_t number, Value value) {
        indexes_[number] = value;
        for (std::size_t view = 0; view < views; ++view) {
            const std::span<const std::uint8_t> bytes = reader_.bytes(static_cast<View>(view));
            const std::size_t skipped = std::min<Value>(value, bytes.size());
            origins_[number * views + view] = bytes.data() + skipped;
            bytes_after_[number * views + view] = bytes.size() - skipped;
        }
    }

    void count(std::uint32_t slot) {
        slots_[slot].packets += weight_.packets;
        slots_[slot].bytes += weight_.bytes;
    }

    /// The general case. Returns nothing for a frame that is not selected.
    [[gnu::noinline]] const Node* take_step(const Node& node) {
        if (node.kind == Node::Kind::field)
            return node.otherwise;
        if (const auto* test = std::get_if<Test>(node.step))
            return follow(node, evaluate(plan_.terms_, test->term, reader_, matched_));
        if (const auto* run = std::get_if<Run>(node.step))
            return interpret(run->program, reader_) ? node.next : node.otherwise;
        if (const auto* shortcut = std::get_if<Shortcut>(node.step)) {
            by_table_ = take_shortcut(*shortcut, plan_.tables_, reader_.frame(), slots_, marks_);
            return by_table_ ? node.next : node.otherwise;
        }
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

    const UserSpacePlan& plan_;
    FrameReader reader_;
    counter weight_;
    std::span<counter> slots_;
    std::uint64_t marks_ = 0;
    std::uint32_t matched_ = 0;
    bool by_table_ = false;
    std::uint32_t length_; ///< In network order, to be read like any field.
    // Set only as far as the plan has indexes.
    std::array<Value, max_indexes> indexes_;
    std::array<const std::uint8_t*, length_origin + 1> origins_;
    std::array<std::uint32_t, length_origin + 1> bytes_after_;
};

Verdict UserSpacePlan::classify(const FrameView& frame, std::span<counter> slots) const {
    std::uint64_t marks = 0;
    for (const Shortcut* shortcut : leading_)
        if (take_shortcut(*shortcut, tables_, frame, slots, marks))
            return {.marks = marks, .by_table = true};
    return Walker(*this, frame, slots).walk();
}

} // namespace weir::filters
