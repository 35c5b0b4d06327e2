// The rules that a list's description must keep, and that the compiler cannot check.
#include <set>

#include "tests/unit/catch.hpp"
#include "tests/unit/rows.hpp"
#include "user/detect/kinds.hpp"
#include "user/lists/metrics.hpp"

using namespace weir;

TEST_CASE("paths, ids, tags and keys are each used once") {
    std::set<std::string_view> paths;
    std::set<unsigned> ids;
    for (const List* list : lists::catalogue()) {
        CAPTURE(std::string(list->path));
        CHECK(paths.insert(list->path).second);
        CHECK((!list->id || ids.insert(*list->id).second));
        CHECK_FALSE((list->title.empty() || list->directive.empty()));
        CHECK(list->first_columns.value_or(0) < list->columns.size());
        std::set<unsigned> tags;
        std::set<std::string_view> keys;
        for (const Column& column : list->columns) {
            CHECK(tags.insert(column.tag).second);
            CHECK(keys.insert(column.key).second);
            const bool has_two_keys = column.key.find(' ') != std::string_view::npos;
            CHECK(has_two_keys == (column.kind == Column::Kind::endpoint));
        }
    }
}

TEST_CASE(
    "every column of a list that is summed says how it adds up, in a way that fits its type") {
    for (const Ranking& ranking : test::report_with_every_list(test::at("::1")).lists) {
        const List& list = *ranking.list;
        if (list.digest_rows == 0)
            continue;
        for (const Column& column : list.columns) {
            CAPTURE(std::string(list.path), std::string(column.key));
            CHECK(column.adds != Column::Adds::unsaid);
            CHECK((column.adds == Column::Adds::key) == column.is_key());
        }
        Row sum = ranking.rows.at(0);
        CHECK_NOTHROW(sum.add(ranking.rows.at(0)));
        CHECK((list.identity == nullptr || !list.has_traffic()));
    }
}

TEST_CASE("every row has a name, and a figure to be ranked by") {
    for (const auto& [list, count, rows, unkept] :
         test::report_with_every_list(test::at("::1")).lists) {
        CAPTURE(std::string(list->path));
        CHECK_FALSE(rows.at(0).name().empty());
        CHECK((!list->id || !rows.at(0).hosts().empty()));
        CHECK(
            (list->verdicts || list->has_traffic() || list->find(Column::Kind::count) != nullptr));
    }
}

TEST_CASE("a metric names lists, columns and kinds that exist") {
    const Report report = test::report_with_every_list(test::at("::1"));
    for (const lists::Metric& metric : lists::metrics()) {
        const lists::Metric::InRules& rule = metric.rule;
        CAPTURE(std::string(rule.name));
        if (!metric.graphs.empty() || !metric.series.name.empty())
            CHECK((metric.count != nullptr) != static_cast<bool>(metric.level));
        if (rule.meter != Meter::hosts)
            continue;
        REQUIRE(report.list(rule.list) != nullptr);
        CHECK((rule.column.empty() || report.rows(rule.list)[0].count(rule.column) > 0));
    }
}

TEST_CASE("every kind of alarm is complete, and each family has one detector and a rule") {
    for (const AlarmKind* kind : detect::all_kinds) {
        CAPTURE(std::string(kind->name));
        CHECK(detect::kind_named(kind->name) == kind);
        CHECK_FALSE(kind->title.empty());
        CHECK(kind->budget != nullptr);
        CHECK(kind->idle_timeout <= kind->longest_timeout);
        CHECK(std::ranges::count_if(detect::all_kinds, [&](const AlarmKind* other) {
                  return other->family == kind->family && other->make_detector != nullptr;
              }) == 1);
        const lists::Metric* rule = lists::metric_named(kind->family);
        CHECK((rule != nullptr && rule->rule.meter == Meter::incidents));
    }
}

TEST_CASE("a sum has one row for the scans of a host, and another for its guessing") {
    const List& list = *lists::find("suspects");
    const auto row = [&](const char* kind, std::uint64_t count) {
        Row made = list.blank_row();
        made.at("host") = Address::parse("192.0.2.1").value();
        made.at("kind") = kind;
        made.at("count") = count;
        return made;
    };
    Row sum = row("address-scan", 60);
    CHECK(list.identity(sum) == list.identity(row("port-scan", 200)));
    CHECK(list.identity(sum) != list.identity(row("guessing", 200)));
    sum.add(row("port-scan", 200));
    CHECK(sum.text("kind") == "port-scan");
}

TEST_CASE("--top changes every list that is on, and cuts no verdict") {
    const Config config{.list_rows = {{"topn_ip", 20}, {"topn_syn", 20}},
                        .worms = {.enabled = true}};
    const auto rows = lists::request_for(config, {.top = 3}).rows;
    CHECK(rows.at("flows.udp") == 3);
    CHECK(rows.at("hosts") == 3);
    CHECK(rows.at("suspects") == 1000);
    CHECK(rows.at("worm_hosts") == SIZE_MAX);
    CHECK_FALSE(rows.contains("ports.tcp"));
}
