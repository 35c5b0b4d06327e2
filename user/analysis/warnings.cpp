// The history stores warnings as text, so this works on their text. A fault that is over has its
// times at the end of its first clause, which is where a comma, a semicolon or the text ends it:
//
//     each packet came twice from TIME until TIME, so ...
//     no packets came on eth0 at times from TIME until TIME
//     eth0 was down until TIME
#include "user/analysis/warnings.hpp"

#include <algorithm>
#include <array>
#include <string_view>

namespace weir::analysis {
namespace {

constexpr std::size_t most_warnings = 100;

struct Tenses {
    std::string_view present, past;
};

/// Each fault of the feed is known by one of these phrases.
constexpr std::array fault_phrases = std::to_array<Tenses>({
    {"no packets come on ", "no packets came on "},
    {"much of the traffic is ", "much of the traffic was "},
    {"weir cannot decode link type ", "weir could not decode link type "},
    {"most of the traffic is in a tunnel", "most of the traffic was in a tunnel"},
    {"frames are shorter than their IP headers say",
     "frames were shorter than their IP headers said"},
    {"packets were truncated inside their headers, and",
     "packets were truncated inside their headers, and"},
    {"each packet comes twice, so all figures are", "each packet came twice, so those figures are"},
    {"only one direction of each connection comes, so answers are not counted and scans are",
     "only one direction of each connection came, so answers were not counted and scans were"},
    {" is down", " was down"},
});

/// The warning of a fault that is over, in its parts.
struct PastFault {
    std::string what, since, until, rest;
    bool has_returned = false;

    [[nodiscard]] std::string text() const {
        return what + (has_returned ? " at times" : "") + (since.empty() ? "" : " from " + since) +
               " until " + until + rest;
    }
};

/// "2027-01-31T12:00:00Z"
std::string second_text(Time time) {
    return utc_text(unix_seconds(time + std::chrono::milliseconds(500)), "%FT%TZ");
}

/// Splits `text` at `mark`: returns what follows the mark, and leaves what comes before it.
std::optional<std::string> cut_at(std::string& text, std::string_view mark) {
    const std::size_t at = text.rfind(mark);
    if (at == std::string::npos)
        return std::nullopt;
    std::string after = text.substr(at + mark.size());
    text.resize(at);
    return after;
}

PastFault clauses_of(const std::string& text) {
    const std::size_t end = std::min(text.find_first_of(",;"), text.size());
    return {.what = text.substr(0, end), .rest = text.substr(end)};
}

/// Nothing, unless it is the warning of a fault that goes on. The result has no times yet.
std::optional<PastFault> ended(std::string warning) {
    for (const auto& [present, past] : fault_phrases) {
        const std::size_t at = warning.find(present);
        if (at != 0 && !warning.ends_with(present))
            continue;
        PastFault fault = clauses_of(warning.replace(at, present.size(), past));
        if (present == fault_phrases[0].present) // Packets come again, so the cure is of no use.
            fault.rest.clear();
        return fault;
    }
    return std::nullopt;
}

/// Nothing, unless it is the warning of a fault that is over.
std::optional<PastFault> parse_past(const std::string& warning) {
    PastFault fault = clauses_of(warning);
    const std::optional<std::string> until = cut_at(fault.what, " until ");
    if (!until || !parse_calendar(*until))
        return std::nullopt;
    fault.until = *until;
    fault.since = cut_at(fault.what, " from ").value_or("");
    fault.has_returned = cut_at(fault.what, " at times").has_value();
    return fault;
}

void add_warning(std::vector<std::string>& sum, const std::string& warning) {
    if (std::ranges::count(sum, warning) > 0)
        return;
    if (const std::optional<PastFault> later = parse_past(warning))
        for (std::string& known : sum)
            if (auto both = parse_past(known); both && both->what == later->what) {
                both->until = later->until;
                both->has_returned = true;
                known = both->text();
                return;
            }
    if (sum.size() < most_warnings)
        sum.push_back(warning);
}

/// Whether one of `warnings` gives the times of a fault that was still there at `time`.
bool tells_end_of(const std::vector<std::string>& warnings, const PastFault& fault, Time time) {
    return std::ranges::any_of(warnings, [&](const std::string& warning) {
        const std::optional<PastFault> past = parse_past(warning);
        return past && past->what == fault.what &&
               parse_calendar(past->since).value_or(time) <= time;
    });
}

} // namespace

std::string in_the_past(const std::string& warning, std::optional<Time> since, Time until) {
    std::optional<PastFault> fault = ended(warning);
    if (!fault)
        return warning;
    fault->since = since ? second_text(*since) : "";
    fault->until = second_text(until);
    return fault->text();
}

void add_warnings(std::vector<std::string>& sum, Time end, const std::vector<std::string>& later) {
    std::vector<std::string> over;
    std::erase_if(sum, [&](const std::string& warning) {
        const auto fault = std::ranges::count(later, warning) == 0 ? ended(warning) : std::nullopt;
        // The later warnings lack the fault's own times if the sensor stopped during it.
        if (fault && !tells_end_of(later, *fault, end))
            over.push_back(in_the_past(warning, std::nullopt, end));
        return fault.has_value();
    });
    for (const std::string& warning : over)
        add_warning(sum, warning);
    for (const std::string& warning : later)
        add_warning(sum, warning);
}

} // namespace weir::analysis
