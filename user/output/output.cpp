#include "user/output/output.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "user/common/error.hpp"
#include "user/lists/catalogue.hpp"
#include "user/output/formats.hpp"

namespace weir::output {

std::vector<std::string> list_names() {
    std::vector<std::string> names{"sets", "fixed"};
    for (const List* list : lists::catalogue())
        names.emplace_back(list->path);
    names.emplace_back("events");
    return names;
}

std::string list_asked_for(const FormatOptions& options) {
    return options.format == Format::csv && options.list.empty() ? "flows.top" : options.list;
}

void refuse_list(std::string_view path) {
    const List* list = lists::find(path);
    if (list != nullptr && !list->needs.empty())
        throw UsageError(
            fmt::format("the list {} is off; it is counted with {}", path, list->needs));
    if (list != nullptr)
        throw UsageError(fmt::format("the configuration leaves the list {} off; add \"{} 20\" to "
                                     "it, or choose another with --list",
                                     path, list->directive));
    if (!path.empty() && std::ranges::count(list_names(), path) == 0)
        throw UsageError(fmt::format("there is no list {}", path));
}

std::string seconds_text(Duration length) {
    const auto whole = std::chrono::floor<std::chrono::seconds>(length);
    std::string text = fmt::format("{}.{:09}", whole.count(), (length - whole).count());
    text.resize(std::max(text.find_last_not_of('0'), text.find('.') + 1) + 1);
    return text;
}

std::string format_report(const Report& report, const FormatOptions& options) {
    FormatOptions settled = options;
    settled.list = list_asked_for(options);
    if (report.list(settled.list) == nullptr)
        refuse_list(settled.list);

    switch (settled.format) {
    case Format::json:
        return format_json(report, settled);
    case Format::csv:
        return format_csv(report, settled);
    case Format::monlite:
        return format_monlite(report);
    case Format::table:
        break;
    }
    return format_table(report, settled);
}

} // namespace weir::output
