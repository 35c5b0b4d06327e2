#include "user/history/packing.hpp"

#include "tests/unit/catch.hpp"
#include "tests/unit/rows.hpp"
#include "user/history/database.hpp"
#include "user/output/output.hpp"

using namespace weir;
using namespace weir::history;
using namespace weir::test;

namespace {

const Address host = at("192.0.2.1");

Report through_the_index(const Report& report) {
    return unpack_host_report(pack_heading(report), Network::of(host), pack_report(report).rows);
}

} // namespace

TEST_CASE("every column of every list with an id comes back from the index") {
    Report report = report_with_every_list(host);
    report.exact = GENERATE(false, true);
    const Report again = through_the_index(report);
    CHECK(again.exact == report.exact);
    for (const List* list : lists::catalogue()) {
        REQUIRE((again.list(list->path) != nullptr) == list->id.has_value());
        if (list->id)
            CHECK(again.rows(list->path)[0].values == report.rows(list->path)[0].values);
    }
}

TEST_CASE("a report comes back whole") {
    const Report report = report_with_every_list(host);
    const PackedReport packed = pack_report(report);
    const output::FormatOptions json{.format = output::Format::json};
    CHECK(output::format_report(unpack_report(packed.size, packed.json, packed.rows), json) ==
          output::format_report(report, json));
}

TEST_CASE("rows are read whatever columns and lists their writer had") {
    Report report{.lists = {ranking("hosts", 1, {{host, Counter{1, 60}, Counter{2, 120}}})}};
    Row& row = report.lists[0].rows[0];
    List other = *row.list;
    row.list = report.lists[0].list = &other;
    std::vector<Value> expected = row.values;

    SECTION("one more column, and in front") {
        other.columns.insert(other.columns.begin(), Column{.tag = 99, .blank = ""});
        row.values.insert(row.values.begin(), "a name");
    }
    SECTION("one fewer") {
        other.columns.pop_back();
        row.values.pop_back();
        expected.back() = Counter{};
    }
    List unknown = other;
    SECTION("one more list") {
        unknown.id = 999;
        report.lists.insert(report.lists.begin(), {&unknown, 1, {{&unknown, row.values}}});
    }
    const Report again = through_the_index(report);
    REQUIRE(again.lists.size() == 1);
    CHECK(again.lists[0].rows.at(0).values == expected);
}

TEST_CASE("a row that is cut short is damage") {
    const Report report{.lists = {ranking("hosts", 1, {{host, Counter{1, 60}, Counter{2, 120}}})}};
    const std::string whole = pack_report(report).rows;
    for (std::size_t size = 1; size < whole.size(); ++size)
        CHECK_THROWS_AS(
            unpack_host_report(pack_heading(report), Network::of(host), whole.substr(0, size)),
            DamagedError);
}

TEST_CASE("a stored report still says whose drops are unknown") {
    const Report report{.sources = {{.name = "eth0"}, {.name = "eth1", .drops_unknown = true}}};
    const PackedReport packed = pack_report(report);
    for (const Report& again :
         {unpack_report(packed.size, packed.json, packed.rows), through_the_index(report)}) {
        CHECK(with_unknown_drops(again.sources) == std::vector<std::string>{"eth1"});
        CHECK_THAT(output::format_report(again, {}),
                   ContainsSubstring("Dropped    unknown on eth1"));
    }
}
