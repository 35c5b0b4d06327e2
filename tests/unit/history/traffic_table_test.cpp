#include "user/history/traffic_table.hpp"

#include <map>
#include <random>

#include "tests/unit/catch.hpp"
#include "tests/unit/rows.hpp"

using namespace weir;
using namespace weir::history;

TEST_CASE("every list with traffic fits a table, with the longest addresses too") {
    const Report report = test::report_with_every_list(test::at("2001:db8::ffff"));
    for (const Ranking& ranking : report.lists) {
        if (!ranking.list->has_traffic())
            continue;
        CAPTURE(std::string(ranking.list->path));
        Ranking longest = ranking;
        for (Value& value : longest.rows[0].values)
            if (auto* end = std::get_if<Endpoint>(&value))
                end->port = 65535;
        TrafficTable table(*ranking.list);
        table.add(PackedTable(pack_table(longest, report)), {});
        CHECK(table.rank(1, Unit::bytes).rows.at(0).values == longest.rows[0].values);
    }
}

TEST_CASE("a row with one direction is not turned round, whatever its table says") {
    const Report report = test::report_with_every_list(test::at("192.0.2.1"));
    const Ranking& flows = *report.list("flows.top");
    std::string packed = pack_table(flows, report);
    packed.back() |= 1;
    TrafficTable table(*flows.list);
    table.add(PackedTable(packed), {});
    CHECK(table.rank(1, Unit::bytes).rows.at(0).values == flows.rows[0].values);
}

TEST_CASE("a sum that outgrows its memory keeps the truth within its errors") {
    List list = *lists::find("hosts");
    list.digest_rows = 1;
    std::mt19937 chance(1); // NOLINT(*-msc32-c,*-msc51-cpp): a test must repeat.
    std::map<Address, std::uint64_t> truth;
    TrafficTable sum(list);
    for (int period = 0; period < 200; ++period) {
        std::map<Address, std::uint64_t> sent;
        for (int packet = 0; packet < 60; ++packet) {
            const std::uint32_t number = chance() % (1 + chance() % 3000);
            sent[Address::from_bytes(4, &number)] += 60 + chance() % 1400;
        }
        Report report;
        Ranking ranking{&list, sent.size()};
        for (const auto& [sender, bytes] : sent) {
            truth[sender] += bytes;
            report.totals.ip.bytes += bytes;
            ranking.rows.push_back({&list, {sender, Counter{1, bytes}, Counter{}}});
        }
        std::ranges::sort(ranking.rows, std::greater{},
                          [](const Row& row) { return row.traffic().bytes; });
        if (period % 50 == 0)
            ranking.rows.resize(40);
        sum.add(PackedTable(pack_table(ranking, report)), {});
    }

    const Ranking all = sum.rank(truth.size(), Unit::bytes);
    REQUIRE(all.rows.size() <= 400);
    for (const Row& row : all.rows) {
        const std::uint64_t bytes = truth.extract(row.host()).mapped();
        CHECK((row.traffic().bytes <= bytes && bytes <= row.traffic().bytes + row.error));
    }
    REQUIRE(truth.size() > 1000);
    for (const auto& [sender, bytes] : truth)
        CHECK(bytes <= all.unkept);
}
