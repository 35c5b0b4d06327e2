// A report as the history holds it. The rows of lists that name hosts are most of it, and are kept
// in a form that can be searched without being read. The rest is JSON.
#pragma once

#include <string>
#include <string_view>

#include "user/model/report.hpp"

namespace weir::history {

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

/// Has the Totals in a heading.
inline constexpr unsigned totals_tag = 4;

/// What a report about some hosts needs besides their rows: the sources, the totals, and which
/// lists are on.
std::string pack_heading(const Report& report);

/// The report about `hosts`, but for its time. Throws DamagedError.
Report unpack_host_report(std::string_view heading, const Network& hosts, std::string_view rows);

} // namespace weir::history
