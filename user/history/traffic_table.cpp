#include "user/history/traffic_table.hpp"

#include "user/analysis/keys.hpp"
#include "user/analysis/profile.hpp"

namespace weir::history {
namespace {

using analysis::excess;

/// A sum holds this many times the rows of five minutes, and then forgets the lighter half.
constexpr std::size_t rows_in_memory = 400;

/// Calls `visit(figure, is_bytes)` for each figure of a row's traffic.
void each_figure(Is<Row> auto& row, auto visit) {
    for (const Column& column : row.list->columns) {
        if (auto* both = std::get_if<Counter>(&row.at(column))) {
            visit(both->packets, false);
            visit(both->bytes, true);
        } else if (column.is_traffic()) {
            visit(std::get<std::uint64_t>(row.at(column)), column.kind == Column::Kind::bytes);
        }
    }
}

bool has_higher_end_first(const Row& row) {
    const std::vector<Endpoint> ends =
        row.list->is_two_way() ? row.endpoints() : std::vector<Endpoint>();
    return !ends.empty() &&
           std::tie(ends[1].address, ends[1].port) < std::tie(ends[0].address, ends[0].port);
}

Row reversed(Row row) {
    for (const Column::Kind kind : {Column::Kind::endpoint, Column::Kind::traffic})
        if (const Column* first = row.list->find(kind))
            std::swap(row.at(*first), row.at(*std::next(first)));
    return row;
}

void write_head(BlobWriter& write, const List& list, std::uint64_t count, std::uint64_t unkept) {
    std::size_t figures = 0;
    const Row blank = list.blank_row();
    each_figure(blank, [&](auto...) { ++figures; });
    write(count, unkept, figures);
}

void write_row(BlobWriter& write, const Row& row, std::uint64_t error, bool is_reversed) {
    std::string key;
    BlobWriter write_key(key);
    write_columns(write_key, row, true);
    write(key);
    each_figure(row, [&](std::uint64_t figure, bool) { write(figure); });
    write(2 * error + unsigned{is_reversed});
}

/// Whether a flood that cost other flows their rows has left this one whole.
bool is_spared(const Row& row, const Report& report) {
    return row.list->has_two_hosts() && !report.exact_except.empty() &&
           std::ranges::none_of(report.exact_except,
                                [&](const Network& flooded) { return row.is_about(flooded); });
}

} // namespace

std::uint64_t most_bytes(const List& list, const Report& report) {
    return report.totals.ip.bytes * (list.has_two_hosts() ? 1 : 2);
}

std::string pack_table(const Ranking& ranking, const Report& report, bool is_partial) {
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

    std::string packed;
    BlobWriter write(packed);
    write_head(write, list, ranking.count, std::min(unlisted, cutoff + error));
    for (const Row& row : ranking.rows) {
        const std::uint64_t own = !is_partial && is_spared(row, report) ? 0 : error;
        if (has_higher_end_first(row))
            write_row(write, reversed(row), own, true);
        else
            write_row(write, row, own, false);
    }
    return packed;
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

TrafficTable::TrafficTable(const List& list) : list_(&list) {
    const Row blank = list.blank_row();
    each_figure(blank, [&](std::uint64_t, bool is_bytes) { is_bytes_.push_back(is_bytes); });
}

void TrafficTable::add(PackedTable table, const std::optional<RowFilter>& filter) {
    using analysis::prefetch_distance;
    arrivals_.clear();
    for (PackedRow row; table.next(row);)
        if (!filter || (*filter)(*list_, row.key))
            arrivals_.push_back(
                {key_of(row.key), row.figures, row.error - table.unkept, row.is_reversed});
    for (std::size_t i = 0; i < arrivals_.size(); ++i) {
        if (i + 2 * prefetch_distance < arrivals_.size()) {
            entries_.prefetch(arrivals_[i + 2 * prefetch_distance].key);
            entries_.prefetch_entry(arrivals_[i + prefetch_distance].key);
        }
        add_row(arrivals_[i]);
    }
    unkept_ += table.unkept;
    count_ = std::max<std::uint64_t>({count_, filter ? 0 : table.count, entries_.size()});
    if (const std::size_t most = rows_in_memory * list_->digest_rows; entries_.size() > most)
        cut_to(most / 2);
}

void TrafficTable::add_row(const Entry& row) {
    const std::size_t known = entries_.size();
    Entry& entry = entries_.entry(row.key);
    if (entries_.size() > known) // The earliest period is the one that saw the SYN.
        entry.is_reversed = row.is_reversed;
    for (std::size_t i = 0; i < row.figures.size(); ++i)
        entry.figures[i] += row.figures[i];
    entry.offset += row.offset;
}

Counter TrafficTable::traffic_of(const Entry& entry) const {
    Counter sum{};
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

void TrafficTable::cut_to(std::size_t rows) {
    if (entries_.size() <= rows)
        return;
    const std::vector<Ranked> all = ranked(rows, Unit::bytes);
    std::uint64_t unkept = unkept_;
    for (const auto& [traffic, entry] : std::span(all).subspan(rows)) {
        unkept = std::max<std::uint64_t>(unkept, traffic.bytes + entry->offset + unkept_);
        if (entry->key.size > Key::most_bytes)
            long_keys_.erase(std::string(entry->key.packed()));
    }

    analysis::FlatTable<Traits> kept;
    for (const auto& [traffic, entry] : std::span(all).first(rows))
        (kept.entry(entry->key) = *entry).offset += unkept_ - unkept;
    entries_ = std::move(kept);
    unkept_ = unkept;
}

std::string TrafficTable::pack() && {
    cut_to(list_->digest_rows);
    std::string packed;
    BlobWriter write(packed);
    write_head(write, *list_, count_, unkept_);
    for (const Entry& entry : entries_.entries()) {
        write(entry.key.packed());
        for (std::size_t i = 0; i < is_bytes_.size(); ++i)
            write(entry.figures[i]);
        write(2 * (entry.offset + unkept_) + unsigned{entry.is_reversed});
    }
    return packed;
}

Ranking TrafficTable::rank(std::size_t rows, Unit by) const {
    Ranking ranking{.list = list_, .count = count_, .unkept = unkept_};
    const std::vector<Ranked> all = ranked(rows, by);
    for (const auto& [traffic, entry] : std::span(all).first(std::min(rows, all.size()))) {
        Row row = read_row(*list_, BlobReader(entry->key.packed()));
        each_figure(row, [figure = entry->figures.begin()](auto& value, bool) mutable {
            value = *figure++;
        });
        row.error = entry->offset + unkept_;
        ranking.rows.push_back(entry->is_reversed ? reversed(std::move(row)) : std::move(row));
    }
    return ranking;
}

} // namespace weir::history
