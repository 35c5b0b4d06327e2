// The keys of a report, stated once for the JSON writer, the JSON reader and CSV.
//
// An `Io` has:
//   reads                 whether it fills the values in
//   field(key, value)     a value; an empty optional is absent
//   if_given(key, text)   a string that is absent when empty
//   object(key, visit)    an object whose keys visit() names
//   list(key, rows)       a field that --list can name
//   catalogue(report)     the catalogue's lists
#pragma once

#include <string_view>
#include <type_traits>

#include "user/model/report.hpp"

namespace weir::output::schema {

inline constexpr int version = 1;

template <typename Io, typename T>
using Of = std::conditional_t<Io::reads, T, const T>;

template <typename Io>
void describe(Io& io, Of<Io, Counter>& traffic) {
    io.field("packets", traffic.packets);
    io.field("bytes", traffic.bytes);
}

template <typename Io>
void describe(Io& io, Of<Io, SourceCounts>& source) {
    io.field("name", source.name);
    io.field("hook", source.hook);
    io.field("packets", source.packets);
    io.field("dropped", source.dropped);
}

template <typename Io>
void describe(Io& io, Of<Io, LineReport>& line) {
    io.field("label", line.label);
    describe(io, line.traffic);
    io.if_given("expression", line.expression);
}

template <typename Io>
void describe(Io& io, Of<Io, SetReport>& set) {
    io.field("name", set.name);
    io.field("unit", set.unit);
    io.field("lines", set.lines);
    io.field("other", set.other);
}

template <typename Io>
void describe(Io& io, Of<Io, SampledPort>& sample) {
    io.field("port", sample.port);
    io.field("packets", sample.packets);
}

template <typename Io>
void describe(Io& io, Of<Io, Part>& part) {
    io.field("name", part.name);
    describe(io, part.traffic);
}

template <typename Io>
void describe(Io& io, Of<Io, Filter>& filter) {
    io.field("pcap", filter.pcap);
    io.field("nft", filter.nft);
    io.field("flowspec", filter.flowspec);
    io.field("covers", filter.covers);
    io.field("collateral", filter.collateral);
}

template <typename Io>
void describe(Io& io, Of<Io, Peak>& peak) {
    io.field("pps", peak.pps);
    io.field("bps", peak.bps);
}

template <typename Io>
void describe(Io& io, std::string_view key, Of<Io, Value>& value) {
    std::visit(
        [&]<typename T>(T& held) {
            if constexpr (std::is_same_v<const T, const Endpoint>) {
                io.field(key.substr(0, key.find(' ')), held.address);
                io.field(key.substr(key.find(' ') + 1), held.port);
            } else if constexpr (std::is_same_v<const T, const Counter>) {
                key.empty() ? describe(io, held) : io.field(key, held);
            } else {
                io.field(key, held);
            }
        },
        value);
}

template <typename Io>
void describe(Io& io, Of<Io, Row>& row) {
    for (std::size_t i = 0; i < row.values.size(); ++i)
        if (const Column& column = row.list->columns[i];
            Io::reads || column.kind != Column::Kind::detail || row.values[i] != column.blank)
            describe(io, column.key, row.values[i]);
}

template <typename Io>
void describe(Io& io, Of<Io, Worms>& worms) {
    io.field("total", worms.total);
    io.field("home", worms.home);
    io.field("other", worms.other);
}

template <typename Io>
void describe(Io& io, Of<Io, Irc>& irc) {
    io.field("join", irc.join);
    io.field("ping", irc.ping);
    io.field("pong", irc.pong);
    io.field("privmsg", irc.privmsg);
}

template <typename Io>
void describe(Io& io, Of<Io, Event>& event) {
    io.field("time", event.time);
    io.field("kind", event.kind);
    io.field("text", event.text);
    io.if_given("file", event.file);
}

template <typename Io>
void describe(Io& io, Of<Io, Totals>& totals) {
    io.object("total", [&] {
        describe(io, totals.all);
        io.field("dropped", totals.dropped);
        io.field("malformed", totals.malformed);
    });
    io.field("ip", totals.ip);
    io.field("outbound", totals.outbound);
}

/// All but "schema" and "sources", which have no member of their own.
template <typename Io>
void describe(Io& io, Of<Io, Report>& report) {
    io.field("start", report.start);
    io.field("seconds", report.length);
    io.if_given("sysname", report.sysname);
    io.field("interfaces", report.sources);
    io.field("exact", report.exact);
    io.if_given("exact_except", report.exact_except);
    describe(io, report.totals);
    io.list("sets", report.sets);
    io.list("fixed", report.fixed);
    io.catalogue(report);
    io.field("worms", report.worms);
    if (report.worms)
        io.field("tworm_line", report.worms->tworm_line);
    io.field("irc", report.irc);
    io.object("counts", [&] {
        for (auto& ranking : report.lists)
            if (!ranking.list->verdicts)
                io.field(ranking.list->path, ranking.count);
    });
    io.list("events", report.events);
    io.field("warnings", report.warnings);
}

} // namespace weir::output::schema
