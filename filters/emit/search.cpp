// A test's edges as a binary search, weighted so that wide stretches, such as the ephemeral ports
// or the addresses outside every subnet, take few and predictable branches.
#include <algorithm>
#include <numeric>

#include "filters/emit/emit.hpp"
#include "filters/emit/machine.hpp"

namespace weir::filters {
namespace {

/// If all but this many values lead to one place, those few are tested one by one.
constexpr std::size_t max_tried_values = 3;

class SearchEmitter {
public:
    SearchEmitter(Assembler& out, const Test& test, const Terms& terms,
                  std::span<const Label> labels)
        : out_(out), edges_(test.edges), labels_(labels), widths_(widths_of(test, terms)) {
        // Half of the weight goes by width, and half is shared evenly.
        const std::uint64_t total =
            std::accumulate(widths_.begin(), widths_.end(), std::uint64_t{0});
        for (const std::uint64_t width : widths_)
            weight_before_.push_back(weight_before_.back() + total + width * widths_.size());
    }

    /// Chooses among the edges from `first` up to `end`.
    void search(std::size_t first, std::size_t end) {
        if (try_values(first, end))
            return;
        const std::size_t middle = balance(first, end);
        const Label above = out_.label();
        out_.jump32(BPF_JGT, machine::value, edges_[middle - 1].last, above);
        search(first, middle);
        out_.bind(above);
        search(middle, end);
    }

private:
    [[nodiscard]] std::size_t balance(std::size_t first, std::size_t end) const {
        const std::uint64_t half = std::midpoint(weight_before_[first], weight_before_[end]);
        std::size_t middle = first + 1;
        while (middle + 1 < end &&
               std::midpoint(weight_before_[middle], weight_before_[middle + 1]) < half)
            ++middle;
        return middle;
    }

    bool try_values(std::size_t first, std::size_t end) {
        const auto widths = std::span(widths_).subspan(first, end - first);
        const auto widest = std::max_element(widths.begin(), widths.end()) - widths.begin();
        const StepId background = edges_[first + static_cast<std::size_t>(widest)].to;
        std::vector<std::size_t> values;
        for (std::size_t i = first; i < end; ++i) {
            if (edges_[i].to == background)
                continue;
            if (widths_[i] != 1 || values.size() == max_tried_values)
                return false;
            values.push_back(i);
        }
        for (const std::size_t i : values)
            out_.jump32(BPF_JEQ, machine::value, i == 0 ? edges_[0].last : edges_[i - 1].last + 1,
                        labels_[edges_[i].to]);
        out_.jump(labels_[background]);
        return true;
    }

    Assembler& out_;
    const std::vector<Edge>& edges_;
    std::span<const Label> labels_;
    std::vector<std::uint64_t> widths_;
    std::vector<std::uint64_t> weight_before_{0};
};

} // namespace

void emit_search(Assembler& out, const Test& test, const Terms& terms,
                 std::span<const Label> labels) {
    SearchEmitter(out, test, terms, labels).search(0, test.edges.size());
}

} // namespace weir::filters
