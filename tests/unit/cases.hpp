// Tables of scenes. `build/test-verdicts "a flood" -c "spread syn"` plays one row.
#pragma once

#include <regex>

#include "tests/tools/scenes/attacks.hpp"
#include "tests/tools/scenes/replay.hpp"
#include "tests/unit/catch.hpp"

namespace weir::scenes {

template <typename Case>
using Cases = std::vector<std::pair<std::string, Case>>;

/// Its seed holds the test's name, so a test sees the same traffic when it runs alone.
inline Office office_for(const std::string& row = {}) {
    return Office(Catch::getResultCapture().getCurrentTestName() + " " + row);
}

/// Slow builds set WEIR_BRIEF, and leave the longest scenes to the release build.
inline bool is_brief() {
    return std::getenv("WEIR_BRIEF") != nullptr;
}

/// Calls `check` with a new Office for each row. With WEIR_BRIEF set, for every fourth row.
template <typename Case>
void for_each_case(const Cases<Case>& cases, const auto& check) {
    const std::size_t step = is_brief() ? 4 : 1;
    for (std::size_t number = 0; number < cases.size(); number += step) {
        const auto& row = cases[number];
        DYNAMIC_SECTION(row.first) {
            Office office = office_for(row.first);
            check(office, row.second);
        }
    }
}

/// As for_each_case(), with two seeds for each row, and with TCP's usual options.
template <typename Case>
void for_each_case_and_seed(const Cases<Case>& cases, const auto& check) {
    for_each_case(cases, [&](Office& first, const Case& row) {
        Office second(std::to_string(first.random.bits(64)));
        for (Office* office : {&first, &second}) {
            office->uses_options = true;
            check(*office, row);
            if (is_brief())
                break;
        }
    });
}

/// Within that share of `value`.
inline Approx about(double value, double tolerance) {
    return Approx(value).epsilon(tolerance);
}

/// The first match of `pattern`, or its first group if it has one. The test fails if there is none.
inline std::string found_in(const std::string& text, const std::string& pattern) {
    CAPTURE(text, pattern);
    std::smatch match;
    REQUIRE(std::regex_search(text, match, std::regex(pattern)));
    return match[match.size() > 1 ? 1 : 0];
}

inline Row only_row(const Report& report, std::string_view list = "suspects") {
    CAPTURE(list, named(report));
    REQUIRE(report.rows(list).size() == 1);
    return report.rows(list).front();
}

inline std::string pcap_filter_of(const Row& suspect) {
    return suspect.get<FloodFilter>("filter").pcap;
}

inline Texts vectors_of(const Row& suspect) {
    Texts names;
    for (const Part& vector : suspect.get<Breakdown>("vectors"))
        CHECK(names.insert(vector.name).second);
    return names;
}

} // namespace weir::scenes
