#include "user/history/traffic_table.hpp"

#include "user/analysis/keys.hpp"
#include "user/analysis/profile.hpp"

namespace weir::history {
namespace {

using analysis::excess;

/// A sum holds this many times the rows that a digest keeps, and then forgets the lighter half.
constexpr std::size_t rows_in_memory = 400;

enum RowFlag : std::uint8_t { reversed_flag = 1, flood_flag = 2, facts_flag = 4 };
constexpr unsigned flag_bits = 3;

/// Calls `visit(figure, is_bytes)` for each figure of a row that PackedRow::figures holds. Returns
/// the first column of traffic that does not fit there, or else the end of the columns.
const Column* each_figure(Is<Row> auto& row, auto visit) {
    std::size_t figures = 0;
    for (const Column& column : row.list->columns) {
        if (!column.is_traffic())
            continue;
        auto* both = std::get_if<Counter>(&row.at(column));
        figures += both != nullptr ? 2 : 1;
        if (figures > PackedRow::most_figures)
            return &column;
        if (both != nullptr) {
            visit(both->packets, false);
            visit(both->bytes, true);
        } else {
            visit(std::get<std::uint64_t>(row.at(column)), column.kind == Column::Kind::bytes);
        }
    }
    return std::to_address(row.list->columns.end());
}

/// For each of those figures, whether it counts bytes.
std::vector<bool> figures_of(const List& list) {
    std::vector<bool> is_bytes;
    const Row blank = list.blank_row();
    each_figure(blank, [&](std::uint64_t, bool of_bytes) { is_bytes.push_back(of_bytes); });
    return is_bytes;
}

bool has_higher_end_first(const Row& row) {
    const std::vector<Endpoint> ends =
        row.list->is_two_way() ? row.endpoints() : std::vector<Endpoint>();
    return !ends.empty() &&
           std::tie(ends[1].address, ends[1].port) < std::tie(ends[0].address, ends[0].port);
}

Row reversed(Row row) {
    if (!row.list->is_two_way()) // Only a damaged table says that such a row is reversed.
        return row;
    for (const Column::Kind kind : {Column::Kind::endpoint, Column::Kind::traffic})
        if (const Column* first = row.list->find(kind))
            std::swap(row.at(*first), row.at(*std::next(first)));
    return row;
}

class TableWriter {
public:
    TableWriter(const List& list, std::uint64_t count, std::uint64_t unkept)
        : figures_(figures_of(list).size()) {
        BlobWriter{packed}(count, unkept, 0, figures_);
    }

    /// Fills in `flagged` with the values of `row`.
    void add(const Row& row, PackedRow flagged) {
        const Column* const unfit =
            each_figure(row, [figure = flagged.figures.begin()](std::uint64_t value, bool) mutable {
                *figure++ = value;
            });
        const std::string key = packed_columns(row, &Column::is_key),
                          facts = packed_columns(row, [&](const Column&column) {
                              return column.is_traffic() ? &column >= unfit : !column.is_key();
                          });
        flagged.key = key;
        flagged.facts = facts;
        add(flagged);
    }

    void add(const PackedRow& row) {
        BlobWriter write(packed);
        write(row.key);
        for (std::size_t i = 0; i < figures_; ++i)
            write(row.figures[i]);
        write(row.error << flag_bits | (row.is_reversed ? reversed_flag : 0) |
              (row.is_of_flood ? flood_flag : 0) | (row.facts.empty() ? 0 : facts_flag));
        if (!row.facts.empty())
            write(row.facts);
    }

    std::string packed;

private:
    std::size_t figures_;
};

/// Whether a flood that cost other flows their rows has left this one whole.
bool is_spared(const Row& row, const Report& report) {
    return row.list->has_two_hosts() && !report.exact_except.empty() &&
           std::ranges::none_of(report.exact_except,
                                [&](const Network& flooded) { return row.is_about(flooded); });
}

} // namespace

// Schema 4 had no 0 before the number of figures, and only the first flag.
PackedTable::PackedTable(std::string_view packed) : rows_(packed) {
    rows_(count, unkept, figures_);
    flag_bits_ = figures_ == 0 ? flag_bits : 1;
    if (figures_ == 0)
        rows_(figures_);
    BlobReader::expect(figures_ <= PackedRow::most_figures);
}

bool PackedTable::next(PackedRow& row) {
    if (rows_.finished())
        return false;
    rows_(row.key);
    for (std::size_t i = 0; i < figures_; ++i)
        row.figures[i] = rows_.number();
    const std::uint64_t last = rows_.number(), flags = last & ((1U << flag_bits_) - 1);
    row.error = last >> flag_bits_;
    row.is_reversed = (flags & reversed_flag) != 0;
    row.is_of_flood = (flags & flood_flag) != 0;
    row.facts = {};
    if ((flags & facts_flag) != 0)
        rows_(row.facts);
    return true;
}

std::uint64_t most_bytes(const List& list, const Report& report) {
    return report.totals.ip.bytes * (list.has_two_hosts() ? 1 : 2);
}

std::string pack_table(const Ranking& ranking, const Report& report, bool is_partial,
                       const std::function<bool(const Row&)>& is_of_flood) {
    const List& list = *ranking.list;
    std::uint64_t unlisted = most_bytes(list, report);
    for (const Row& row : ranking.rows)
        unlisted = excess(unlisted, row.traffic().bytes);

    std::uint64_t error = report.exact && !is_partial ? 0 : unlisted;
    if (!is_partial && report.all_flows() != nullptr)
        error = std::min<std::uint64_t>(error,
                                        report.unattributed.bytes * (list.has_two_hosts() ? 1 : 2));
    std::uint64_t cutoff = ranking.count > ranking.rows.size() ? unlisted : 0;
    if (!ranking.rows.empty())
        cutoff = std::min<std::uint64_t>(cutoff, ranking.rows.back().traffic().bytes);

    TableWriter table(list, ranking.count,
                      std::min(unlisted, std::max(cutoff, ranking.unkept) + error));
    for (const Row& row : ranking.rows) {
        const PackedRow flagged{.error =
                                    row.error + (!is_partial && is_spared(row, report) ? 0 : error),
                                .is_reversed = has_higher_end_first(row),
                                .is_of_flood = is_of_flood && is_of_flood(row)};
        if (flagged.is_reversed)
            table.add(reversed(row), flagged);
        else
            table.add(row, flagged);
    }
    return std::move(table.packed);
}

TrafficTable::Key::Key(std::string_view packed) : size(packed.size()) {
    if (const char* text = packed.data(); size > most_bytes)
        std::memcpy(words.data(), &text, sizeof text);
    else
        std::ranges::copy(packed, reinterpret_cast<char*>(words.data()));
    using analysis::blend, analysis::hash_seeds;
    std::uint64_t sum = 0;
    for (std::size_t i = 0; i < words.size(); i += 2)
        sum += blend(words[i] ^ hash_seeds[i / 2], words[i + 1] ^ hash_seeds[3]);
    hash = analysis::scramble(sum);
}

std::string_view TrafficTable::Key::packed() const {
    const char* text = reinterpret_cast<const char*>(words.data());
    if (size > most_bytes)
        std::memcpy(&text, words.data(), sizeof text);
    return {text, size};
}

TrafficTable::Key TrafficTable::key_of(std::string_view packed) {
    return Key(packed.size() > Key::most_bytes ? std::string_view(*long_keys_.emplace(packed).first)
                                               : packed);
}

TrafficTable::TrafficTable(const List& list)
    : list_(&list), is_bytes_(figures_of(list)), facts_{list.blank_row()} {}

void TrafficTable::add(PackedTable table, const std::optional<RowFilter>& filter) {
    using analysis::prefetch_distance;
    arrivals_.clear();
    for (PackedRow row; table.next(row);)
        if (!filter || (list_->is_of_devices ? (*filter)(*list_, std::string(row.key) += row.facts)
                                             : (*filter)(*list_, row.key)))
            arrivals_.emplace_back(key_of(row.key), row);
    for (std::size_t i = 0; i < arrivals_.size(); ++i) {
        if (i + 2 * prefetch_distance < arrivals_.size()) {
            entries_.prefetch(arrivals_[i + 2 * prefetch_distance].first);
            entries_.prefetch_entry(
                decltype(entries_)::hash_of(arrivals_[i + prefetch_distance].first));
        }
        add_row(arrivals_[i].first, arrivals_[i].second, table.unkept);
    }
    unkept_ += table.unkept;
    count_ = std::max<std::uint64_t>({count_, filter ? 0 : table.count, entries_.size()});
    if (const std::size_t most = rows_in_memory * list_->digest_rows; entries_.size() > most)
        cut_to(most / 2);
}

void TrafficTable::add_row(const Key& key, const PackedRow& row, std::uint64_t unkept) {
    const std::size_t known = entries_.size();
    Entry& entry = entries_.entry(key);
    const bool is_new = entries_.size() > known;
    if (is_new) // The earliest period is the one that saw the SYN.
        entry.is_reversed = row.is_reversed;
    entry.is_of_flood = row.is_of_flood && (is_new || entry.is_of_flood);
    for (std::size_t i = 0; i < row.figures.size(); ++i)
        entry.figures[i] += row.figures[i];
    entry.offset += row.error - unkept;
    if (row.facts.empty())
        return;
    Row facts = read_row(*list_, BlobReader(row.facts));
    if (entry.facts != 0)
        return facts_[entry.facts].add(facts);
    entry.facts = facts_.size();
    facts_.push_back(std::move(facts));
}

Counter TrafficTable::traffic_of(const Entry& entry) const {
    Counter sum = entry.facts != 0 ? facts_[entry.facts].traffic() : Counter{};
    for (std::size_t i = 0; i < is_bytes_.size(); ++i)
        (is_bytes_[i] ? sum.bytes : sum.packets) += entry.figures[i];
    return sum;
}

/// All entries, with that many of the busiest in front and in order.
std::vector<TrafficTable::Ranked> TrafficTable::ranked(std::size_t rows, Unit by) const {
    std::vector<Ranked> all;
    all.reserve(entries_.size());
    for (const Entry& entry : entries_.entries())
        all.push_back({traffic_of(entry), &entry});
    const auto is_busier = [by](const Ranked& one, const Ranked& other) {
        if (by == Unit::packets && one.traffic.packets != other.traffic.packets)
            return one.traffic.packets > other.traffic.packets;
        if (one.traffic != other.traffic)
            return std::tie(one.traffic.bytes, one.traffic.packets) >
                   std::tie(other.traffic.bytes, other.traffic.packets);
        return one.entry->key.packed() < other.entry->key.packed();
    };
    const auto end = all.begin() + static_cast<std::ptrdiff_t>(std::min(rows, all.size()));
    std::nth_element(all.begin(), end, all.end(), is_busier);
    std::sort(all.begin(), end, is_busier);
    return all;
}

/// Keeps that many of the busiest rows, and that many of the busiest that are not a flood's. So a
/// flood's sources push out no other host.
void TrafficTable::cut_to(std::size_t rows) {
    if (entries_.size() <= rows)
        return;
    const std::size_t of_floods = std::ranges::count_if(entries_.entries(), &Entry::is_of_flood);
    std::vector<const Entry*> staying;
    std::uint64_t unkept = unkept_;
    std::size_t others = 0;
    for (const auto& [traffic, entry] : ranked(rows + of_floods, Unit::bytes)) {
        if ((entry->is_of_flood ? staying.size() : others++) < rows) {
            staying.push_back(entry);
            continue;
        }
        unkept = std::max<std::uint64_t>(unkept, traffic.bytes + entry->offset + unkept_);
        if (entry->key.size > Key::most_bytes)
            long_keys_.erase(std::string(entry->key.packed()));
    }

    analysis::FlatTable<Traits> kept;
    std::vector<Row> facts{facts_.front()};
    for (const Entry* entry : staying) {
        Entry& copy = kept.entry(entry->key) = *entry;
        copy.offset += unkept_ - unkept;
        if (entry->facts != 0) {
            copy.facts = facts.size();
            facts.push_back(std::move(facts_[entry->facts]));
        }
    }
    entries_ = std::move(kept);
    facts_ = std::move(facts);
    unkept_ = unkept;
}

std::string TrafficTable::pack() && {
    cut_to(list_->digest_rows);
    TableWriter table(*list_, count_, unkept_);
    for (const Entry& entry : entries_.entries())
        table.add({entry.key.packed(), entry.figures,
                   entry.facts != 0 ? packed_columns(facts_[entry.facts]) : "",
                   entry.offset + unkept_, entry.is_reversed, entry.is_of_flood});
    return std::move(table.packed);
}

Ranking TrafficTable::rank(std::size_t rows, Unit by) const {
    Ranking ranking{.list = list_, .count = count_, .unkept = unkept_};
    const std::vector<Ranked> all = ranked(rows, by);
    for (const auto& [traffic, entry] : std::span(all).first(std::min(rows, all.size()))) {
        Row row = facts_[entry->facts];
        read_columns(row, BlobReader(entry->key.packed()));
        each_figure(row, [figure = entry->figures.begin()](auto& value, bool) mutable {
            value = *figure++;
        });
        row.derive();
        row.error = entry->offset + unkept_;
        ranking.rows.push_back(entry->is_reversed ? reversed(std::move(row)) : std::move(row));
    }
    return ranking;
}

} // namespace weir::history
