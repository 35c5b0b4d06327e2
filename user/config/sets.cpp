// Filter-sets and their lines.
#include <algorithm>

#include <fmt/format.h>

#include "user/common/error.hpp"
#include "user/common/text.hpp"
#include "user/config/draft.hpp"

namespace weir::config {
namespace {

/// Ourmon's back end makes each label an RRDtool data source.
bool suits_rrdtool(std::string_view label) {
    constexpr std::size_t longest = 19;
    return label.size() <= longest && is_plain_word(label, "_") && label != "xtra";
}

} // namespace

void open_set(Draft& draft, std::string_view name) {
    std::vector<FilterSet>& sets = draft.config.sets;
    const bool taken = std::ranges::find(sets, name, &FilterSet::name) != sets.end();
    // Opened even if it is faulty, so that the lines after it are judged on their own.
    sets.push_back({.name = std::string(name), .unit = draft.unit});
    to_name(name, "a set's name");
    if (taken)
        throw UsageError(fmt::format("there is already a set named {}; choose another name, "
                                     "or continue that set with bpf-next",
                                     shown(name)));
    if (!is_plain_word(name, "_-. "))
        draft.warn(fmt::format("Ourmon's back end puts the set name {} into file names and shell "
                               "commands; for it, keep to letters, digits, _ and -",
                               shown(name)));
}

void add_line(Draft& draft, std::string_view label, std::string_view expression) {
    FilterSet& set = draft.config.sets.back();
    if (std::ranges::find(set.lines, label, &FilterLine::label) != set.lines.end())
        throw UsageError(fmt::format("set {} already has a line labelled {}; choose another label",
                                     shown(set.name), shown(label)));
    if (trimmed(expression).empty())
        throw UsageError("the expression is empty; \"len >= 0\" matches every packet");

    // An expression that serves as its own label may be long, or hold colons.
    const bool is_own_label = label == trimmed(expression);
    set.lines.push_back({is_own_label ? printable(label) : to_name(label, "a label"),
                         std::string(expression), draft.origin});
    ++draft.expressions;
    if (draft.for_ourmon && !suits_rrdtool(label))
        draft.warn(fmt::format("Ourmon's back end cannot graph the label {}; it takes 1 to 19 "
                               "letters, digits and _, but not \"xtra\"",
                               shown(label)));
}

} // namespace weir::config
