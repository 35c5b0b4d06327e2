// Numbers are in LEB128; addresses, text and lists follow their length. A tagged value follows its
// tag and length, so a reader can pass over what it does not know, and what a writer did not know
// keeps its default. A host's blob is rows, tagged with their lists' ids; a row is values, tagged
// by column.
#include "user/history/host_index.hpp"

#include <algorithm>
#include <array>
#include <concepts>

#include "user/history/schema.hpp"
#include "user/lists/catalogue.hpp"

namespace weir::history {
namespace {

/// A tag and a length share one byte. For either, this value says that the real one follows.
constexpr std::uint64_t escape = 15;

template <typename T, typename Wanted>
concept Is = std::same_as<std::remove_const_t<T>, Wanted>;

// Each layout serves both directions: `field` is a BlobWriter or a BlobReader.

void layout(auto& field, Is<Counter> auto& value) {
    field(value.packets, value.bytes);
}

void layout(auto& field, Is<SourceCounts> auto& value) {
    field(value.name, value.hook, value.packets, value.dropped);
}

void layout(auto& field, Is<Totals> auto& value) {
    field(value.all, value.outbound, value.ip, value.dropped, value.malformed);
}

void layout(auto& field, Is<SampledPort> auto& value) {
    field(value.port, value.packets);
}

void layout(auto& field, Is<Part> auto& value) {
    field(value.name, value.traffic);
}

void layout(auto& field, Is<Filter> auto& value) {
    field(value.pcap, value.nft, value.flowspec, value.covers.in_steps, value.collateral.in_steps);
}

void layout(auto& field, Is<Peak> auto& value) {
    field(value.pps, value.bps);
}

void layout(auto& field, Is<Endpoint> auto& value) {
    field(value.address, value.port);
}

void layout(auto& field, Is<Network> auto& value) {
    field(value.address, value.mask);
}

/// `own`, the host that a blob is about, is written as an address of no bytes.
class BlobWriter {
public:
    BlobWriter(std::string& blob, const Address& own) : blob_(blob), own_(own) {}

    void operator()(const auto&... values) { (write(values), ...); }

    /// Tags what `write_value` writes.
    void tagged(std::uint64_t tag, const auto& write_value) {
        const std::size_t start = blob_.size();
        write_value();
        const std::uint64_t length = blob_.size() - start;
        std::string head(1,
                         static_cast<char>(std::min(tag, escape) << 4 | std::min(length, escape)));
        for (const std::uint64_t number : {tag, length})
            if (number >= escape)
                BlobWriter(head, own_)(number);
        blob_.insert(start, head);
    }

private:
    template <typename T>
    void write(const T& value) {
        if constexpr (std::integral<T>)
            write_number(value);
        else
            layout(*this, value);
    }

    template <typename Item>
    void write(const std::vector<Item>& items) {
        write_number(items.size());
        for (const Item& item : items)
            write(item);
    }

    void write(const std::string& text) {
        write_number(text.size());
        blob_ += text;
    }

    void write(const Moment& time) { write_number(stored_time(time.value_or(Time()))); }

    void write(const Address& address) {
        const std::size_t size = address == own_ ? 0 : address.size();
        write_number(size);
        blob_.append(address.bytes.begin(), address.bytes.begin() + size);
    }

    void write_number(std::uint64_t number) {
        for (; number >= 0x80; number >>= 7)
            blob_ += static_cast<char>(number | 0x80);
        blob_ += static_cast<char>(number);
    }

    std::string& blob_;
    Address own_;
};

class BlobReader {
public:
    BlobReader(std::string_view blob, const Address& own) : rest_(blob), own_(own) {}

    void operator()(auto&... values) { (read(values), ...); }
    [[nodiscard]] bool finished() const { return rest_.empty(); }

    std::uint64_t number() {
        std::uint64_t value = 0;
        for (unsigned shift = 0;; shift += 7) {
            expect(shift < 64);
            const auto byte = static_cast<std::uint8_t>(take(1).front());
            value |= std::uint64_t{byte & 0x7fU} << shift;
            if (byte < 0x80)
                return value;
        }
    }

    /// Calls `visit(tag, reader)` for each of the tagged values that are left.
    void each_tagged(const auto& visit) {
        while (!finished()) {
            const auto head = static_cast<std::uint8_t>(take(1).front());
            const auto widened = [&](std::uint64_t half) {
                return half < escape ? half : number();
            };
            const std::uint64_t tag = widened(head >> 4);
            BlobReader value(take(widened(head & escape)), own_);
            visit(tag, value);
        }
    }

    static void expect(bool sound) {
        if (!sound)
            throw DamagedError("the history is damaged: a host's rows cannot be read");
    }

private:
    template <typename T>
    void read(T& value) {
        if constexpr (std::integral<T>)
            value = static_cast<T>(number());
        else
            layout(*this, value);
    }

    template <typename Item>
    void read(std::vector<Item>& items) {
        for (std::uint64_t left = number(); left > 0; --left)
            read(items.emplace_back());
    }

    void read(std::string& text) { text = take(number()); }

    void read(Moment& time) { time = time_from_stored(static_cast<std::int64_t>(number())); }

    void read(Address& address) {
        const std::string_view bytes = take(number());
        expect(bytes.empty() || bytes.size() == 4 || bytes.size() == 16);
        const int version = bytes.size() == 4 ? 4 : 6;
        address = bytes.empty() ? own_ : Address::from_bytes(version, bytes.data());
    }

    std::string_view take(std::uint64_t size) {
        expect(size <= rest_.size());
        const std::string_view taken = rest_.substr(0, size);
        rest_.remove_prefix(size);
        return taken;
    }

    std::string_view rest_;
    Address own_;
};

/// Calls `visit(tag, member)` for each member of a report that its heading holds.
void each_in_heading(Is<Report> auto& report, const auto& visit) {
    visit(1, report.sysname);
    visit(2, report.sources);
    visit(3, report.exact);
    visit(4, report.totals);
    visit(5, report.unattributed);
    visit(7, report.exact_except);
}

/// Has the ids of the lists that are on.
constexpr unsigned lists_tag = 6;

void add_list(Report& report, unsigned id) {
    for (const List* list : lists::catalogue())
        if (list->id == id)
            report.lists.push_back({list});
}

/// Null if the report does not have that list.
Row* add_row(Report& report, std::uint64_t id) {
    for (Ranking& ranking : report.lists)
        if (ranking.list->id == id) {
            ++ranking.count;
            return &ranking.rows.emplace_back(ranking.list->blank_row());
        }
    return nullptr;
}

void write_columns(BlobWriter& write, const Row& row) {
    for (const Column& column : row.list->columns)
        if (row.at(column) != column.blank)
            write.tagged(column.tag, [&] { std::visit(write, row.at(column)); });
}

void read_column(Row& row, std::uint64_t tag, BlobReader& read) {
    for (std::size_t i = 0; i < row.values.size(); ++i)
        if (row.list->columns[i].tag == tag)
            std::visit(read, row.values[i]);
}

void read_tagged(Report& report, BlobReader heading, BlobReader rows) {

    std::vector<unsigned> ids;
    heading.each_tagged([&](std::uint64_t tag, BlobReader& read) {
        each_in_heading(report, [&](unsigned own, auto& member) {
            if (own == tag)
                read(member);
        });
        if (tag == lists_tag)
            read(ids);
    });
    for (const unsigned id : ids)
        add_list(report, id);

    rows.each_tagged([&](std::uint64_t id, BlobReader& values) {
        if (Row* row = add_row(report, id))
            values.each_tagged(
                [&](std::uint64_t tag, BlobReader& read) { read_column(*row, tag, read); });
    });
}

/// Schema 1 wrote the same values in the order of their tags, without the tags.
void read_positional(Report& report, BlobReader heading, BlobReader rows) {
    constexpr std::array columns_by_id{4, 4, 4, 4, 3, 11, 2, 2, 2, 2, 11, 11, 4};
    constexpr unsigned flow_lists = 4; // They come first, and had one switch.
    heading(report.sysname, report.sources, report.exact, report.totals, report.unattributed);
    bool is_on = false;
    for (unsigned id = 0; id < columns_by_id.size(); ++id) {
        if (id == 0 || id >= flow_lists)
            heading(is_on);
        if (is_on)
            add_list(report, id);
    }

    while (!rows.finished()) {
        const std::uint64_t id = rows.number();
        Row* row = add_row(report, id);
        BlobReader::expect(row != nullptr);
        for (int tag = 1; tag <= columns_by_id[id]; ++tag)
            read_column(*row, tag, rows);
    }
}

} // namespace

std::string encode_heading(const Report& report) {
    std::string heading;
    BlobWriter write(heading, {});
    each_in_heading(report, [&](unsigned tag, const auto& member) {
        write.tagged(tag, [&] { write(member); });
    });
    std::vector<unsigned> ids;
    for (const Ranking& ranking : report.lists)
        if (ranking.list->id)
            ids.push_back(*ranking.list->id);
    write.tagged(lists_tag, [&] { write(ids); });
    return heading;
}

std::map<Address, std::string> encode_host_rows(const Report& report) {
    std::map<Address, std::string> blobs;
    for (const Ranking& ranking : report.lists)
        for (const Row& row : ranking.list->id ? ranking.rows : std::span<const Row>())
            for (const Address& host : row.hosts()) {
                BlobWriter write(blobs[host], host);
                write.tagged(*row.list->id, [&] { write_columns(write, row); });
            }
    return blobs;
}

Report decode_host_report(Layout layout, std::string_view heading, const Address& host,
                          std::string_view rows) {
    Report report;
    (layout == Layout::positional ? read_positional : read_tagged)(report, {heading, {}},
                                                                   {rows, host});
    report.in_flows = report.totals.ip - report.unattributed;
    return report;
}

} // namespace weir::history
