// How each kind of column adds up, shown on a list that no release has.
#include "tests/unit/catch.hpp"
#include "tests/unit/rows.hpp"
#include "user/history/traffic_table.hpp"
#include "user/lists/definition.hpp"

using namespace weir;
using namespace weir::history;

namespace {

struct Nothing {};

template <typename T>
Column column_of(unsigned tag, std::string_view key, lists::Typed<T> typed) {
    return lists::Field<Nothing>(tag, key, "", typed, [](auto&) { return T{}; }).column;
}

Value bytes_for_each_call(const Row& sum) {
    return sum.traffic().bytes / std::max<std::uint64_t>(sum.count("calls"), 1);
}

/// It has six figures of traffic, and a fact of each rule.
List made_up_list() {
    namespace kind = lists::kind;
    return {.path = "made.up",
            .digest_rows = 2,
            .columns = {column_of(1, "host", kind::host), column_of(2, "peers", kind::count.most()),
                        column_of(3, "calls", kind::count.summed()),
                        column_of(4, "note", kind::prose.of_worst()),
                        column_of(5, "size", kind::count.derived(bytes_for_each_call)),
                        column_of(6, "ports", kind::signature.summed()),
                        column_of(7, "sent", kind::traffic),
                        column_of(8, "received", kind::traffic),
                        column_of(9, "blocked", kind::traffic)}};
}

Row made_up_row(const List& list, const test::Literals& literals) {
    Row row = list.blank_row();
    for (std::size_t i = 0; i < literals.size(); ++i)
        row.values.at(i) = literals[i].value;
    return row;
}

std::string table_of(const std::vector<Row>& rows) {
    return pack_table({rows.front().list, rows.size(), rows}, {.totals = {.ip = {1, 1'000'000}}});
}

} // namespace

TEST_CASE("every column adds up by its rule: row by row, in a table, and in a stored table") {
    struct Case {
        test::Literals first, second, sum;
    };
    const Address peer = test::at("192.0.2.1");
    const Counter none{}, some{1, 100};
    const std::vector<Case> cases{
        {{peer, 5, 2, "a", 0, Signature{{80, 1}}, some, none, Counter{1, 50}},
         {peer, 9, 3, "b", 0, Signature{{22, 4}, {80, 1}}, some, some, Counter{2, 150}},
         {peer, 9, 5, "b", 100, Signature{{22, 4}, {80, 2}}, some + some, some, Counter{3, 200}}},
        // The first number decides which row is the worst, and the next one breaks a tie.
        {{peer, 9, 1, "a"}, {peer, 5, 7, "b"}, {peer, 9, 8, "a"}},
        {{peer, 5, 1, "a"}, {peer, 5, 7, "b"}, {peer, 5, 8, "b"}},
        // A row from before the facts existed.
        {{peer, 0, 0, "", 0, Signature{}, some},
         {peer, 1, 4, "b"},
         {peer, 1, 4, "b", 25, Signature{}, some}},
    };
    const List list = made_up_list();
    for (const Case& each : cases) {
        CAPTURE(&each - cases.data());
        const Row first = made_up_row(list, each.first), second = made_up_row(list, each.second),
                  expected = made_up_row(list, each.sum);
        Row sum = first;
        sum.add(second);
        CHECK(sum.values == expected.values);

        TrafficTable table(list), again(list);
        for (const Row& row : {first, second})
            table.add(PackedTable(table_of({row})), {});
        CHECK(table.rank(1, Unit::bytes).rows.at(0).values == expected.values);
        again.add(PackedTable(std::move(table).pack()), {});
        CHECK(again.rank(1, Unit::bytes).rows.at(0).values == expected.values);
    }
}

TEST_CASE("a cut ranks by all of the traffic, and leaves each row its own facts") {
    const List list = made_up_list();
    const auto row = [&](const char* address, int calls, std::uint64_t sent,
                         std::uint64_t blocked) {
        return made_up_row(list, {test::at(address), 0, calls, "", 0, Signature{}, Counter{1, sent},
                                  Counter{}, Counter{1, blocked}});
    };
    TrafficTable table(list), stored(list);
    table.add(PackedTable(table_of({row("192.0.2.1", 1, 300, 0), row("192.0.2.2", 2, 400, 0),
                                    row("192.0.2.3", 3, 60, 900)})),
              {});
    stored.add(PackedTable(std::move(table).pack()), {});
    const Ranking kept = stored.rank(9, Unit::bytes);
    REQUIRE(kept.rows.size() == 2);
    CHECK(kept.rows[0].count("calls") == 3);
    CHECK(kept.rows[1].count("calls") == 2);
    CHECK(kept.unkept == 300);
}
