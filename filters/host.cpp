#include "filters/host.hpp"

#include "filters/interpret.hpp"

namespace weir::filters {
namespace {

/// Up to here a scan beats a search.
constexpr std::size_t max_scanned_arms = 12;

/// Works out terms for one frame, and remembers the last index, which most loads share.
class Evaluator {
public:
    Evaluator(const Terms& terms, const FrameReader& frame) : terms_(terms), frame_(frame) {}

    std::uint32_t matched = 0;

    Value index(TermId id) {
        if (id == Terms::zero)
            return 0;
        if (id != index_term_) {
            index_ = compound(terms_[id]);
            index_term_ = id;
        }
        return index_;
    }

    Value compound(const Term& term) {
        switch (term.kind) {
        case Term::Kind::constant:
            return term.value;
        case Term::Kind::property:
            return frame_.property(term.value);
        case Term::Kind::matched:
            return matched;
        case Term::Kind::load:
            return frame_.load(term.access, index(term.left));
        case Term::Kind::operation:
            break;
        }
        const Value left = operand(term.left);
        const Value right = operand(term.right);
        if ((left | right) >= absent || (divides(term.op) && right == 0))
            return absent;
        return calculate(term.op, static_cast<std::uint32_t>(left),
                         static_cast<std::uint32_t>(right));
    }

private:
    Value operand(TermId id) {
        const Term& term = terms_[id];
        if (term.kind == Term::Kind::constant)
            return term.value;
        return id == index_term_ ? index_ : compound(term);
    }

    const Terms& terms_;
    const FrameReader& frame_;
    TermId index_term_ = Terms::zero;
    Value index_ = 0;
};

void add_weight(counter& slot, const FrameView& frame) {
    slot.packets += frame.weight.packets;
    slot.bytes += frame.weight.bytes;
}

} // namespace

/// Turns the steps of one unit into nodes.
class HostPlan::Linker {
public:
    Linker(const Terms& terms, const Node* first, const Node* after)
        : terms_(terms), first_(first), after_(after) {}

    [[nodiscard]] const Node* at(StepId step) const {
        return step == end_of_unit ? after_ : first_ + step;
    }

    Node operator()(const End& /*end*/) const { return {}; }
    Node operator()(const Discard& /*discard*/) const { return {.kind = Node::Kind::discard}; }
    Node operator()(const Reset& /*reset*/) const {
        return {.kind = Node::Kind::reset, .next = after_};
    }

    Node operator()(const Run& run) const {
        return {.kind = Node::Kind::run, .next = at(run.if_match), .otherwise = at(run.otherwise)};
    }

    Node operator()(const Effect& effect) const {
        const bool only_counts = effect.slot && effect.marks == 0 && effect.matched == 0;
        return {.kind = only_counts ? Node::Kind::count : Node::Kind::effect,
                .slot = effect.slot.value_or(0),
                .next = at(effect.next)};
    }

    Node operator()(const Test& test) const {
        Node node = reader_of(test.term);
        for (const Edge& edge : test.edges)
            node.arms.push_back({edge.last, at(edge.to)});
        const std::vector<std::uint64_t> widths = widths_of(test, terms_);
        const auto widest = static_cast<std::size_t>(
            std::max_element(widths.begin(), widths.end()) - widths.begin());
        node.likely = {widest == 0 ? 0 : node.arms[widest - 1].last + 1, node.arms[widest].last};
        node.next = node.arms[widest].to;
        node.otherwise = at(test.if_absent);
        return node;
    }

private:
    [[nodiscard]] Node reader_of(TermId id) const {
        const Term& term = terms_[id];
        const bool masked = term.kind == Term::Kind::operation && term.op == Operator::bit_and &&
                            terms_[term.right].kind == Term::Kind::constant;
        const Term& field = masked ? terms_[term.left] : term;
        if (field.kind != Term::Kind::load)
            return {.kind = Node::Kind::term, .term = id};
        return {.kind = Node::Kind::field,
                .access = field.access,
                .term = field.left,
                .mask = masked ? terms_[term.right].value : max_word};
    }

    const Terms& terms_;
    const Node* first_;
    const Node* after_;
};

HostPlan::HostPlan(const Plan& plan) : terms_(plan.terms) {
    std::size_t count = 1;
    for (const Unit& unit : plan.units)
        count += unit.steps.size();
    nodes_.reserve(count); // They must not move.
    entry_ = &nodes_.emplace_back();
    for (auto unit = plan.units.rbegin(); unit != plan.units.rend(); ++unit) {
        const Linker linker(terms_, nodes_.data() + nodes_.size(), entry_);
        for (const Step& step : unit->steps)
            nodes_.emplace_back(std::visit(linker, step)).step = &step;
        entry_ = linker.at(unit->entry);
    }
}

inline const HostPlan::Node* HostPlan::Node::follow(Value value) const {
    if (value >= likely.low && value <= likely.high)
        return next;
    if (value >= absent)
        return otherwise;
    const Arm* arm = arms.data();
    if (arms.size() <= max_scanned_arms) {
        while (arm->last < value)
            ++arm;
        return arm->to;
    }
    for (std::size_t left = arms.size(); left > 1; left -= left / 2)
        arm += arm[left / 2 - 1].last < value ? left / 2 : 0;
    return arm->to;
}

Verdict HostPlan::classify(const FrameView& frame, std::span<counter> slots) const {
    const FrameReader reader(frame);
    Evaluator evaluator(terms_, reader);
    Verdict verdict;
    for (const Node* node = entry_;;) {
        while (node->kind == Node::Kind::field)
            node = node->follow(reader.load(node->access, evaluator.index(node->term)) &
                                (absent | node->mask));
        if (node->kind == Node::Kind::count) {
            add_weight(slots[node->slot], frame);
            node = node->next;
        } else if (node->kind == Node::Kind::term) {
            node = node->follow(evaluator.compound(terms_[node->term]));
        } else if (node->kind >= Node::Kind::discard) {
            verdict.selected = node->kind == Node::Kind::done;
            return verdict;
        } else if (const auto* run = std::get_if<Run>(node->step)) {
            node = interpret(run->program, reader) ? node->next : node->otherwise;
        } else if (const auto* effect = std::get_if<Effect>(node->step)) {
            if (effect->slot)
                add_weight(slots[node->slot], frame);
            verdict.marks += effect->marks;
            evaluator.matched += effect->matched;
            node = node->next;
        } else {
            evaluator.matched = 0;
            node = node->next;
        }
    }
}

} // namespace weir::filters
