#include "user/history/damage.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include "user/history/blob.hpp"
#include "user/history/schema.hpp"
#include "user/lists/catalogue.hpp"
#include "user/output/output.hpp"

namespace weir::history {
namespace {

/// The last tag that fits in one byte, far from those of the heading's own values.
constexpr unsigned checksum_tag = escape - 1;

std::uint64_t heading_checksum(std::int64_t start, std::int64_t length, std::string_view values) {
    std::string covered;
    BlobWriter{covered}(start, length, values);
    return crc32_z(0, reinterpret_cast<const Bytef*>(covered.data()), covered.size());
}

} // namespace

std::string damage_text(const Database& database, std::string_view part, std::int64_t time) {
    return fmt::format("{} is damaged: the {} of {} cannot be read", database.path(), part,
                       iso_time(time_from_stored(time)));
}

std::string sealed_heading(const Period& period, std::string heading) {
    std::string sealed;
    BlobWriter write(sealed);
    write.tagged(checksum_tag, [&] {
        write(heading_checksum(stored_time(period.start), stored_length(period.length), heading));
    });
    return sealed + heading;
}

Period checked_period(const Statement& row) {
    const std::int64_t layout = row.integer(3);
    BlobReader::expect(layout >= 1 && layout <= present_layout);
    Totals totals;
    BlobReader heading(layout == present_layout ? row.bytes(2) : "");
    heading.each_tagged([&](std::uint64_t tag, BlobReader& value) {
        if (tag == checksum_tag)
            BlobReader::expect(value.number() ==
                               heading_checksum(row.integer(0), row.integer(1), heading.rest()));
        if (tag == totals_tag)
            value(totals);
    });
    Period period = period_in(row);
    period.dropped = totals.dropped;
    return period;
}

Report checked_report(const Statement& row, Rows rows) {
    try {
        Report report = unpack_report(row.integer(1), row.bytes(2), row.bytes(3), rows);
        const Time key = time_from_stored(row.integer(0));
        BlobReader::expect(report.start - period_slack < key && key < report.start + period_slack);
        return report;
    } catch (const Error&) { // The JSON's reader knows nothing of DamagedError.
        BlobReader::fail();
    }
}

// The JSON has no checksum, but a row that has lost its id or its start is of no use.
Row checked_incident(std::string_view json) {
    try {
        Row row = output::parse_json_row(*lists::find("incidents"), json);
        BlobReader::expect(row.count("id") != 0 && row.get<Moment>("start"));
        return row;
    } catch (const Error&) {
        BlobReader::fail();
    }
}

std::size_t periods_in_digest(const Database& database, std::int64_t start) {
    const std::int64_t periods = database.integer(
        "SELECT periods FROM digests WHERE start = ?1 AND periods = (SELECT count(*) FROM periods "
        "WHERE start BETWEEN ?1 AND ?1 + ?2 AND digest = ?1)",
        start, stored_length(slot_length + period_slack));
    BlobReader::expect(periods > 0);
    return periods;
}

} // namespace weir::history
