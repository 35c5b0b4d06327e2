// Reports to JSON and back.
#include <cmath>
#include <concepts>
#include <limits>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "user/common/error.hpp"
#include "user/common/time.hpp"
#include "user/lists/catalogue.hpp"
#include "user/output/formats.hpp"
#include "user/output/schema.hpp"

namespace weir::output {
namespace {

using Json = nlohmann::json;

template <typename T, typename Io>
concept Described = requires(Io& io, schema::Of<Io, T>& value) {
    schema::describe(io, value);
};

/// "flows" for "flows.top", and nothing for "hosts".
std::string_view group_of(std::string_view path) {
    return path.substr(0, path.find('.') == std::string_view::npos ? 0 : path.find('.'));
}

std::string_view key_of(std::string_view path) {
    return path.substr(path.find('.') + 1);
}

/// Writes text as it goes: a tree of a million rows would take ten times the memory.
class JsonWriter {
public:
    static constexpr bool reads = false;

    /// With `only`, the other lists are left out.
    explicit JsonWriter(std::string_view only) : only_(only) {}

    std::string document(const Report& report) && {
        std::vector<std::string> names;
        names.reserve(report.sources.size());
        for (const SourceCounts& source : report.sources)
            names.push_back(source.name);
        braces([&] {
            field("schema", schema::version);
            field("sources", names);
            schema::describe(*this, report);
        });
        return std::move(text_ += '\n');
    }

    std::string document(const Row& row) && {
        write(row);
        return std::move(text_);
    }

    template <typename T>
    void field(std::string_view key, const T& value) {
        member(key, [&] { write(value); });
    }

    template <typename T>
    void field(std::string_view key, const std::optional<T>& value) {
        if (value)
            field(key, *value);
    }

    void if_given(std::string_view key, const auto& value) {
        if (!value.empty())
            field(key, value);
    }

    template <typename Visit>
    void object(std::string_view key, const Visit& visit) {
        member(key, [&] { braces(visit); });
    }

    void list(std::string_view path, const auto& rows) {
        if (only_.empty() || only_ == path)
            field(key_of(path), rows);
    }

    void catalogue(const Report& report) {
        std::set<std::string_view> written;
        for (const Ranking& ranking : report.lists) {
            const std::string_view group = group_of(ranking.list->path);
            if (group.empty())
                list(ranking.list->path, ranking.rows);
            else if ((only_.empty() || group_of(only_) == group) && written.insert(group).second)
                object(group, [&] { write_group(report, group); });
        }
    }

private:
    void write_group(const Report& report, std::string_view group) {
        for (const Ranking& ranking : report.lists) {
            if (group_of(ranking.list->path) != group)
                continue;
            if (ranking.list->adds_up_to_ip) {
                field("count", ranking.count);
                field("rest", report.rest(ranking.rows));
                field("unattributed", report.unattributed);
            }
            list(ranking.list->path, ranking.rows);
        }
    }

    template <typename WriteValue>
    void member(std::string_view key, const WriteValue& write_value) {
        separate();
        text_.append("\"").append(key).append("\":");
        write_value();
    }

    void separate() {
        if (text_.back() != '{' && text_.back() != '[')
            text_ += ',';
    }

    template <typename Visit>
    void braces(const Visit& visit) {
        text_ += '{';
        visit();
        text_ += '}';
    }

    void write(bool value) { text_ += value ? "true" : "false"; }
    void write(std::integral auto value) { text_ += std::to_string(value); }
    void write(Duration value) { text_ += seconds_text(value); }
    void write(Share value) { text_ += fmt::to_string(value.value()); }
    void write(Time value) { write(iso_time(value)); }
    void write(Unit value) { write(unit_name(value)); }
    void write(const Address& value) { text_.append("\"").append(value.text()).append("\""); }

    void write(const Network& value) { write(value.short_text()); }

    /// All in ASCII, so that no text can steer a terminal.
    void write(const std::string& value) {
        text_ += Json(value).dump(-1, ' ', true, Json::error_handler_t::replace);
    }

    template <typename T>
    void write(const std::vector<T>& values) {
        text_ += '[';
        for (const T& value : values) {
            separate();
            write(value);
        }
        text_ += ']';
    }

    template <Described<JsonWriter> T>
    void write(const T& value) {
        braces([&] { schema::describe(*this, value); });
    }

    std::string_view only_;

    std::string text_;
};

/// A key that is absent leaves its value as it is, so that reports of earlier releases are read.
class JsonReader {
public:
    static constexpr bool reads = true;

    explicit JsonReader(const Json& document) : object_(&document) {}

    template <typename T>
    void field(std::string_view key, T& value) {
        if (const auto found = object_->find(key); found != object_->end())
            read(*found, value);
    }

    void if_given(std::string_view key, auto& value) { field(key, value); }

    template <typename Visit>
    void object(std::string_view key, const Visit& visit) {
        if (const auto found = object_->find(key); found != object_->end())
            within(*found, visit);
    }

    void list(std::string_view key, auto& rows) { field(key, rows); }

    void catalogue(Report& report) {
        for (const List* each : lists::catalogue()) {
            const auto read_rows = [&] {
                if (const auto rows = object_->find(key_of(each->path)); rows != object_->end())
                    read(*rows, report.lists.emplace_back(Ranking{each}));
            };
            if (const std::string_view group = group_of(each->path); group.empty())
                read_rows();
            else
                object(group, read_rows);
        }
        object("flows", [&] {
            field("rest", report.in_flows);
            field("unattributed", report.unattributed);
        });
        for (const Row& row : report.rows("flows.top"))
            report.in_flows += row.traffic();
    }

private:
    static void expect(bool holds, std::string_view what) {
        if (!holds)
            throw Error(fmt::format("cannot read a report: expected {}", what));
    }

    template <typename Visit>
    void within(const Json& json, const Visit& visit) {
        expect(json.is_object(), "an object");
        const Json* outer = std::exchange(object_, &json);
        visit();
        object_ = outer;
    }

    static void read(const Json& json, bool& value) { json.get_to(value); }
    static void read(const Json& json, std::string& value) { json.get_to(value); }

    static void read(const Json& json, Share& value) { value = Share::of(json.get<double>()); }

    static void read(const Json& json, Unit& value) {
        value = json == unit_name(Unit::packets) ? Unit::packets : Unit::bytes;
    }

    template <std::unsigned_integral T>
    static void read(const Json& json, T& value) {
        expect(json.is_number_unsigned() &&
                   json.get<std::uint64_t>() <= std::numeric_limits<T>::max(),
               "a count");
        json.get_to(value);
    }

    static void read(const Json& json, Duration& value) {
        const auto seconds = json.get<double>();
        expect(seconds >= 0 && seconds < to_seconds(Duration::max()), "a number of seconds");
        value = Duration(std::llround(seconds * 1e9));
    }

    static void read(const Json& json, Time& value) {
        const auto time = parse_calendar(json.get_ref<const std::string&>());
        expect(time.has_value(), "a time");
        value = time.value_or(value);
    }

    static void read(const Json& json, Address& value) {
        const auto address = Address::parse(json.get_ref<const std::string&>());
        expect(address.has_value(), "an address");
        value = address.value_or(value);
    }

    static void read(const Json& json, Network& value) {
        const auto network = Network::parse(json.get_ref<const std::string&>());
        expect(network.has_value(), "a network");
        value = network.value_or(value);
    }

    template <typename T>
    void read(const Json& json, std::optional<T>& value) {
        read(json, value.emplace());
    }

    template <typename T>
    void read(const Json& json, std::vector<T>& values) {
        expect(json.is_array(), "a list");
        values.reserve(json.size());
        for (const Json& element : json)
            read(element, values.emplace_back());
    }

    void read(const Json& json, Ranking& ranking) {
        expect(json.is_array(), "a list");
        ranking.count = json.size();
        for (const Json& element : json)
            read(element, ranking.rows.emplace_back(ranking.list->blank_row()));
    }

    template <Described<JsonReader> T>
    void read(const Json& json, T& value) {
        within(json, [&] { schema::describe(*this, value); });
    }

    const Json* object_;
};

} // namespace

std::string format_json(const Report& report, const FormatOptions& options) {
    return JsonWriter(options.list).document(report);
}

std::string format_json_row(const Row& row) {
    return JsonWriter("").document(row);
}

Row parse_json_row(const List& list, std::string_view text) {
    try {
        const Json document = Json::parse(text);
        Row row = list.blank_row();
        JsonReader reader(document);
        schema::describe(reader, row);
        return row;
    } catch (const Json::exception& error) {
        throw Error(fmt::format("cannot read a row of {}: {}", list.path, error.what()));
    }
}

Report parse_json_report(std::string_view text) {
    try {
        const Json document = Json::parse(text);
        if (document.at("schema") != schema::version)
            throw Error("cannot read a report of another schema; a newer weir may have written it");
        Report report;
        JsonReader reader(document);
        schema::describe(reader, report);
        if (report.sources.empty())
            for (const Json& name : document.at("sources"))
                report.sources.push_back({.name = name.get<std::string>()});
        return report;
    } catch (const Json::exception& error) {
        throw Error(fmt::format("cannot read a report: {}", error.what()));
    }
}

} // namespace weir::output
