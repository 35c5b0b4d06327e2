// Reports as text.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "user/model/report.hpp"

namespace weir::output {

enum class Format { table, json, csv, monlite };

struct FormatOptions {
    Format format = Format::table;
    std::string list;    ///< One list, by its JSON path; empty for all, or in CSV for flows.top.
    bool first = true;   ///< Whether no report came before: CSV then has its header.
    bool series = false; ///< Whether others may follow: CSV rows then end in their report's time.
    bool names = false;  ///< Whether CSV gives a list of hosts a last column for their names.
    std::vector<std::string> attributes; ///< Those for which CSV may have last columns.
    std::string host;      ///< The host or network that the rows were limited to, if any.
    bool brief = true;     ///< Whether a table of all lists keeps to what matters most.
    bool colour = false;   ///< Whether a table may use a terminal's escape sequences.
    std::size_t width = 0; ///< The columns that a table should keep to; 0 for no limit.
};

/// Ends in a newline. Throws UsageError for a list that is unknown or turned off.
std::string format_report(const Report& report, const FormatOptions& options);

/// The paths that FormatOptions::list accepts.
std::vector<std::string> list_names();

/// The one list that a report will be cut down to; empty for none.
std::string list_asked_for(const FormatOptions& options);

/// For a list that a report lacks: throws UsageError, unless all reports have it.
void refuse_list(std::string_view path);

/// The contents of Ourmon's tcpworm.txt.
std::string format_tcpworm(const Report& report);

/// Reads a report back from its JSON, of this release or an earlier one. Throws Error.
Report parse_json_report(std::string_view text);

/// One row, as a report's JSON has it, and back. Throws Error.
std::string format_json_row(const Row& row);
Row parse_json_row(const List& list, std::string_view text);

std::string format_json_about(const AboutMap& about);

/// A table of events, without the report that they came in.
std::string format_events(std::span<const Event> events, const FormatOptions& options);

} // namespace weir::output
