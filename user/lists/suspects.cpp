#include "user/detect/suspects.hpp"

#include "user/lists/definition.hpp"

namespace weir::lists {
namespace {

using detect::Suspect;

Top<Suspect> top_suspects(Tables& tables, std::size_t rows) {
    auto found = detect::find_suspects(tables.window, tables.request,
                                       std::bind_front(&Tables::graph, &tables), rows);
    return {found.size(), std::move(found)};
}

std::string network_of(const Suspect& suspect) {
    return suspect.sender.is_host() ? "" : suspect.sender.text();
}

std::optional<std::size_t> suspect_rows(const Config& config) {
    // Far more than anyone reads, yet a bound when each of a flood's sources passes a limit.
    constexpr std::size_t least = 1000;
    const std::size_t rows = std::max(rows_by("topn_syn", config).value_or(0), least);
    return config.lists_suspects() ? std::optional(rows) : std::nullopt;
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
        {1, "host", "Host", kind::host, [](auto& s) { return s.sender.address; }},
        {2, "kind", "Kind", kind::label, &Suspect::kind},
        {3, "evidence", "Evidence", kind::prose, &Suspect::evidence},
        {4, "count", "", kind::count, &Suspect::count},
        {5, "network", "", kind::detail<std::string>, network_of},
        {6, "packets", "", kind::detail<std::uint64_t>, [](auto& s) { return s.traffic.packets; }},
        {7, "bytes", "", kind::detail<std::uint64_t>, [](auto& s) { return s.traffic.bytes; }},
        {8, "vectors", "", kind::detail<Breakdown>, &Suspect::vectors},
        {9, "sources", "", kind::detail<Breakdown>, &Suspect::sources},
        {10, "filter", "", kind::detail<Filter>, &Suspect::filter},
        {11, "protocols", "", kind::detail<std::vector<std::string>>, &Suspect::protocols},
        {12, "ports", "", kind::detail<std::vector<std::uint16_t>>, &Suspect::ports},
        {13, "targets", "", kind::detail<std::vector<std::string>>, &Suspect::targets},
    };
    definitions.emplace_back(list, fields, top_suspects).rows_in = suspect_rows;
}

} // namespace weir::lists
