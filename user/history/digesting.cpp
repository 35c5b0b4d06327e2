// Makes the digest of one period, from its window or from its stored report.
#include "user/analysis/window.hpp"
#include "user/detect/kinds.hpp"
#include "user/history/digest.hpp"
#include "user/history/sections.hpp"
#include "user/history/visits.hpp"
#include "user/lists/catalogue.hpp"

namespace weir::history {
namespace {

using analysis::HostKey;

/// Ranking a period's hosts and pairs is when a sensor takes the most memory, so a small machine
/// keeps fewer. A sum's bound on its error covers what is left out.
std::size_t digest_rows_of(const List& list) {
    const bool may_shrink = list.path == "hosts" || list.path == "pairs";
    return may_shrink ? sized_for_machine(list.digest_rows, 500) : list.digest_rows;
}

/// The hosts that had traffic only with the target of a flood, and made no connection with it. They
/// may be more than a digest has rows, so their rows are marked, and take no other host's place.
class FloodSources {
public:
    FloodSources(const analysis::Window& window, const Report& report);

    [[nodiscard]] bool contains(const Address& host) const {
        const auto* known = is_bystander_.find(HostKey::of(host));
        return known != nullptr && !known->second;
    }
    [[nodiscard]] bool are_in(const Row& row) const {
        return is_bystander_.size() > 0 &&
               std::ranges::any_of(row.hosts(),
                                   [&](const Address& host) { return contains(host); });
    }

private:
    /// Whether each host did anything else. It is empty if there was no flood.
    analysis::Map<HostKey, bool> is_bystander_;
};

FloodSources::FloodSources(const analysis::Window& window, const Report& report) {
    // The detector may be off, or a period may end before its verdict. So a host that gets this
    // many flows counts as a target too. Ten periods with fewer cannot fill the 5000 rows of
    // `hosts`.
    constexpr std::uint32_t crowd = 500;
    std::vector<Network> targets = report.exact_except;
    for (const Row& suspect : report.rows("suspects"))
        if (const AlarmKind* kind = detect::kind_named(suspect.text("kind"));
            kind != nullptr && kind->is_volumetric)
            targets.push_back(suspect.suspect());
    analysis::Map<HostKey, std::uint32_t> flows_to;
    bool has_crowd = false;
    for (const Flow& flow : window.flows())
        has_crowd |= ++flows_to.entry(HostKey::destination(flow)).second >= crowd;
    if (targets.empty() && !has_crowd)
        return;

    const auto is_target = [&](const HostKey& host) {
        return flows_to.entry(host).second >= crowd || within(targets, host.address());
    };
    for (const Flow& flow : window.flows()) {
        const HostKey from = HostKey::source(flow), to = HostKey::destination(flow);
        const flow_tally& sent = flow.tally;
        const bool connects = sent.syn > 0 && sent.packets > sent.syn + sent.rst;
        const bool from_target = is_target(from), to_target = is_target(to);
        is_bystander_.entry(from).second |= from_target || !to_target || connects;
        is_bystander_.entry(to).second |= to_target || !from_target;
    }
}

/// If a flood's sources have pushed other rows out of `hosts` or `pairs`, this appends those rows.
void add_bystanders(Report& report, const analysis::Window& window, const FloodSources& sources) {
    const auto is_of_flood = std::bind_front(&FloodSources::are_in, &sources);
    ReportRequest request{.leaves_out = std::bind_front(&FloodSources::contains, &sources)};
    for (const char* path : {"hosts", "pairs"})
        if (const Ranking* ranking = report.list(path);
            ranking != nullptr && ranking->count > ranking->rows.size() &&
            std::ranges::any_of(ranking->rows, is_of_flood))
            request.rows[path] = ranking->rows.size();
    if (request.rows.empty())
        return;
    for (const Ranking& others : lists::make_report(window, request).lists) {
        Ranking& ranking = *std::ranges::find(report.lists, others.list, &Ranking::list);
        ranking.unkept = ranking.rows.back().traffic().bytes;
        const auto listed = std::ranges::count_if(ranking.rows, std::not_fn(is_of_flood));
        ranking.rows.insert(ranking.rows.end(), others.rows.begin() + listed, others.rows.end());
    }
}

/// A digest has each device's sites among its visits, and need not repeat them.
Ranking without_sites(Ranking devices) {
    for (Row& device : devices.rows)
        device.at("sites") = Breakdown();
    return devices;
}

/// For a report without `pairs`. Each flow gives a row, and a sum adds those of the same pair.
Ranking pairs_among(std::span<const Row> flows) {
    Ranking pairs{lists::find("pairs")};
    for (const Row& flow : flows) {
        const Address from = flow.endpoints().front().address, to = flow.endpoints().back().address;
        const Counter none{}, traffic = flow.traffic();
        pairs.rows.push_back({pairs.list, from <= to
                                              ? std::vector<Value>{from, to, traffic, none}
                                              : std::vector<Value>{to, from, none, traffic}});
    }
    return pairs;
}

} // namespace

DigestedReport digest_of(const analysis::Window& window, const ReportRequest& request) {
    ReportRequest wide = request;
    if (const auto hosts = request.rows.find("hosts"); hosts != request.rows.end())
        wide.rows.emplace("pairs", hosts->second);
    if (request.rows.contains("sites"))
        wide.rows.emplace("visits", 0);
    const auto lengths = wide.rows;
    // A period that is longer than five minutes gets as many rows as its five minutes would have.
    const std::size_t slots = std::clamp<std::int64_t>(
        (window.counters.sum().length + slot_length / 2) / slot_length, 1, 12);
    for (auto& [path, rows] : wide.rows)
        if (const List& list = *lists::find(path); list.has_traffic() || list.digests_unlisted)
            rows = std::max(rows, slots * digest_rows_of(list));

    DigestedReport digested{lists::make_report(window, wide)};
    Report& report = digested.report;
    const FloodSources sources(window, report);
    add_bystanders(report, window, sources);
    for (Ranking& ranking : report.lists) {
        const std::size_t length = lengths.at(ranking.list->path);
        if (ranking.list->is_of_devices)
            write_list(digested.tables, without_sites(ranking), report, length);
        else
            write_list(digested.tables, ranking, report, length,
                       std::bind_front(&FloodSources::are_in, &sources));
        write_unlisted(digested.tables, ranking, length);
        ranking.rows.resize(std::min(ranking.rows.size(), length));
        ranking.rows.shrink_to_fit();
    }
    std::erase_if(report.lists, [&](const Ranking& ranking) {
        return !request.rows.contains(ranking.list->path);
    });
    report.forget_unlisted_hosts();
    return digested;
}

std::string tables_of(const Report& report) {
    const auto length_of = [](const Ranking& ranking) {
        const std::size_t rows = ranking.rows.size();
        return ranking.count > rows ? rows : std::max(rows, usual_rows);
    };
    std::string tables;
    for (const Ranking& ranking : report.lists)
        write_list(tables, ranking, report, length_of(ranking));
    if (const Ranking* flows = report.all_flows();
        flows != nullptr && report.list("pairs") == nullptr)
        write_section(tables, {"pairs", length_of(*flows),
                               pack_table(pairs_among(flows->rows), report, true)});
    if (report.list("sites") != nullptr && report.list("visits") == nullptr)
        write_section(
            tables,
            {"visits", 0, pack_table(visits_among(report.rows("conversations")), report, true)});
    return tables;
}

bool lacks_seen(const Report& report, std::string_view tables) {
    return std::ranges::any_of(report.lists, [&](const Ranking& ranking) {
        return ranking.list->verdicts && !ranking.rows.empty() &&
               section_in(tables, ranking.list->path).value_or(Section{}).table.empty();
    });
}

} // namespace weir::history
