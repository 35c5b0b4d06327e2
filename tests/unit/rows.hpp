// Lists made by hand.
#pragma once

#include <array>

#include "user/lists/catalogue.hpp"

namespace weir::test {

inline Address at(std::string_view text) {
    return Address::parse(text).value();
}

/// Lets a plain number stand for a Value.
struct Literal {
    Literal(int number) : value(static_cast<std::uint64_t>(number)) {}
    Literal(const auto& other) : value(other) {}

    Value value;
};

/// In the order of the list's columns.
using Literals = std::vector<Literal>;

inline Ranking ranking(std::string_view path, std::uint64_t count,
                       const std::vector<Literals>& rows) {
    Ranking made{lists::find(path), count};
    for (const Literals& literals : rows) {
        Row& row = made.rows.emplace_back(made.list->blank_row());
        for (std::size_t i = 0; i < literals.size(); ++i)
            row.values.at(i) = literals[i].value;
    }
    return made;
}

/// A row of every list, with values that all differ. Every row names `host`, if it can.
inline Report report_with_every_list(const Address& host) {
    Report report{.sources = {{"eth0", "xdp", 1, 2}}};
    std::uint16_t serial = 0;
    const auto next = [&](const Column& column, bool first) -> Value {
        ++serial;
        if (column.kind == Column::Kind::protocol)
            return std::uint64_t{6};
        const std::array<Value, std::variant_size_v<Value>> samples{
            std::uint64_t{serial},
            Counter{serial, 1000U + serial},
            host,
            Endpoint{first ? host : at("2001:db8::9"), serial},
            "text" + std::to_string(serial),
            Signature{{serial, 7}},
            Breakdown{{"part", {serial, 8}}},
            FloodFilter{"udp", "drop\ndrop", "route", {serial}, {9}},
            std::vector<std::string>{"one", "two"},
            std::vector{serial},
            Peak{serial, 9},
            Time(std::chrono::seconds(serial)),
            Process{serial, "program", "unit.service"},
            std::vector<Unfiltered>{{"syn", "advice"}},
            Delays{{{serial, 2}}, 1},
            Delay{serial}};
        return samples.at(column.blank.index());
    };
    for (const List* list : lists::catalogue()) {
        Row row{list};
        for (const Column& column : list->columns)
            row.values.push_back(next(column, row.hosts().empty()));
        report.lists.push_back({list, 1, {row}});
    }
    return report;
}

} // namespace weir::test
