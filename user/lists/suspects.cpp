#include "user/detect/suspects.hpp"

#include "user/lists/definition.hpp"

namespace weir::lists {
namespace {

using detect::Suspect;

Top<Suspect> top_suspects(Tables& tables, std::size_t rows) {
    auto found =
        detect::find_suspects(tables.graph(), tables.request, tables.window.counters.home(), rows);
    return {found.size(), std::move(found)};
}

std::optional<std::size_t> suspect_rows(const Config& config) {
    // Far more than anyone reads, yet a bound when each of a flood's sources passes a limit.
    constexpr std::size_t least = 1000;
    const auto rows = rows_by("topn_syn", config);
    return rows ? std::optional(std::max(*rows, least)) : std::nullopt;
}

} // namespace

void add_suspects(Definitions& definitions) {
    const List list{.path = "suspects",
                    .title = "Suspects",
                    .directive = "topn_syn",
                    .id = 12,
                    .first_columns = 4,
                    .brief_rows = SIZE_MAX,
                    .verdicts = true};
    const Fields<Suspect> fields{
        {1, "host", "Host", kind::host, &Suspect::host},
        {2, "kind", "Kind", kind::label, &Suspect::kind},
        {3, "evidence", "Evidence", kind::prose, &Suspect::evidence},
        {4, "count", "", kind::count, &Suspect::count},
        {5, "network", "", kind::network, &Suspect::network},
    };
    definitions.emplace_back(list, fields, top_suspects).rows_in = suspect_rows;
}

} // namespace weir::lists
