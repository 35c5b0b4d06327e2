// A report as the history holds it. The rows of lists that name hosts are most of it, and are kept
// in a form that can be searched without being read. The rest is JSON.
#pragma once

#include <string>
#include <string_view>

#include "user/model/report.hpp"

namespace weir::history {

/// Where a period's rows are. The numbers are stored, and only the last is written.
enum class Layout {
    positional = 1, ///< In its JSON, and again in the table `hosts`, without tags.
    by_host = 2,    ///< The same, with tags.
    once = 3,       ///< In `rows`, each tagged with its list's id.
};

/// Which rows a reader needs. It may be given more.
enum class Rows { all, without_traffic, verdicts };

/// Adds a checksum, since SQLite has none and any bytes would pass for counts.
std::string sealed(std::string bytes);
/// Checks it and takes it off. Throws DamagedError.
std::string_view unsealed(std::string_view bytes);

struct PackedReport {
    std::int64_t size = 0; ///< Of the JSON, before zlib.
    std::string json, rows;
};

PackedReport pack_report(Report report);
/// Throws DamagedError.
Report unpack_report(std::int64_t size, std::string_view json, std::string_view rows,
                     Rows wanted = Rows::all);

/// What a report about some hosts needs besides their rows: the sources, the totals, and which
/// lists are on.
std::string pack_heading(const Report& report);

/// The report about `hosts`, but for its time. In the earlier layouts, `rows` are one host's own.
/// Throws DamagedError.
Report unpack_host_report(Layout layout, std::string_view heading, const Network& hosts,
                          std::string_view rows);

} // namespace weir::history
