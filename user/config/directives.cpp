// Every directive, with its form and its effect.
#include <algorithm>
#include <limits>

#include <fmt/format.h>

#include "user/common/error.hpp"
#include "user/common/text.hpp"
#include "user/config/draft.hpp"
#include "user/lists/catalogue.hpp"

namespace weir::config {
namespace {

constexpr std::uint64_t largest_count = std::numeric_limits<std::uint32_t>::max();
constexpr std::uint64_t largest_table = 1 << 24;

struct Directive {
    std::string_view usage; ///< The keyword, then its arguments.
    void (*apply)(Draft&, Arguments&);

    [[nodiscard]] std::string_view keyword() const { return usage.substr(0, usage.find(' ')); }
};

template <std::uint64_t SuspectLimits::*limit>
void suspect_limit(Draft& draft, Arguments& arguments) {
    draft.config.suspects.*limit = arguments.number(1, largest_count);
}

bool is_on(Arguments& arguments) {
    const std::string word = lower_case(arguments.word());
    if (word != "on" && word != "off")
        throw UsageError(fmt::format("expected on or off, not {}", shown(word)));
    return word == "on";
}

template <std::optional<bool> Config::*setting>
void turn_on_or_off(Draft& draft, Arguments& arguments) {
    draft.config.*setting = arguments.empty() || is_on(arguments);
}

void block(Draft& draft, Arguments& arguments) {
    const std::string words = lower_case(arguments.rest());
    if (words != "floods" && words != "floods dry-run")
        throw UsageError(
            fmt::format(R"(expected "floods" or "floods dry-run", not {})", shown(words)));
    draft.config.block = words == "floods" ? BLOCKING_ON : BLOCKING_DRY_RUN;
    draft.block_origin = draft.origin;
}

void suspect_memory(Draft& draft, Arguments& arguments) {
    const Duration memory = to_duration(arguments.rest());
    if (memory < std::chrono::seconds(1) || memory > SuspectLimits::longest_memory)
        throw UsageError("suspect_memory must be from 1s to 7d");
    draft.config.suspects.memory = memory;
}

template <std::uint64_t Config::*limit>
void size_limit(Draft& draft, Arguments& arguments) {
    draft.config.*limit = to_size(arguments.rest());
}

template <std::vector<Network> Config::*list>
void add_networks(Draft& draft, Arguments& arguments) {
    std::vector<Network>& networks = draft.config.*list;
    do {
        if (networks.size() == max_networks)
            throw UsageError(fmt::format("the list passes the limit of {} networks", max_networks));
        networks.push_back(arguments.network());
    } while (!arguments.empty());
}

template <OurmonTrigger which>
void ourmon_trigger(Draft& draft, Arguments& arguments) {
    add_ourmon_trigger(draft, arguments, which);
}

/// Ourmon's back end makes each label an RRDtool data source.
bool suits_rrdtool(std::string_view label) {
    constexpr std::size_t longest = 19;
    return label.size() <= longest && is_plain_word(label, "_") && label != "xtra";
}

FilterSet& latest_set(Draft& draft) {
    if (draft.config.sets.empty())
        throw UsageError("no filter-set is open; begin one with: bpf \"SET\" \"LABEL\" \"EXPR\"");
    return draft.config.sets.back();
}

void bpf_next(Draft& draft, Arguments& arguments) {
    latest_set(draft);
    const std::string& label = arguments.quoted();
    add_line(draft, label, arguments.quoted());
}

void bpf_first(Draft& draft, Arguments& arguments) {
    open_set(draft, arguments.quoted());
    bpf_next(draft, arguments);
}

/// Ourmon's hand-coded filter. There is no cbpf-next, so repeating the set's name continues it.
void cbpf(Draft& draft, Arguments& arguments) {
    if (const std::string& function = arguments.quoted(); lower_case(function) != "net")
        throw UsageError(
            fmt::format("cbpf knows only \"net\", not {}; write it as a bpf line, which is as fast",
                        shown(function)));
    const std::string& set = arguments.quoted();
    if (draft.config.sets.empty() || draft.config.sets.back().name != set)
        open_set(draft, set);
    const std::string& label = arguments.quoted();
    const std::string& text = arguments.quoted();
    const auto network = Network::parse(trimmed(text));
    if (!network)
        throw UsageError(fmt::format("{} is not a network such as 192.0.2.0/24", shown(text)));
    add_line(draft, label, "net " + network->text());
}

void fixed_tcp3(Draft& draft, Arguments& arguments) {
    const auto port = [&] { return static_cast<std::uint16_t>(arguments.number(1, 65535)); };
    draft.config.fixed.tcp_ports = {port(), port()};
}

void fixed_iprange1(Draft& draft, Arguments& arguments) {
    const FixedRange range{arguments.network(), arguments.network(),
                           to_name(arguments.word(), "a label"),
                           to_name(arguments.word(), "a label")};
    if (range.first.address.version != range.second.address.version)
        throw UsageError(
            "no packet passes between an IPv4 and an IPv6 network; give two of a kind");
    draft.config.fixed.range = range;
}

void topn_irc(Draft& draft, Arguments& arguments) {
    arguments.number(0, largest_count); // Ourmon asks for a number and never uses it.
    draft.config.irc = true;
}

WormTest& worm_test(Draft& draft) {
    draft.config.worms.enabled = true;
    return draft.config.worms;
}

void home_of_worms(Draft& draft, Arguments& arguments) {
    draft.ourmon_home = arguments.network();
    worm_test(draft);
}

void add_tunnel_port(tunnels& decap, const TunnelKind& kind, const std::string& text) {
    if (!kind.has_port)
        throw UsageError(fmt::format("{} does not run over UDP, and so has no port", kind.name));
    const auto port = static_cast<std::uint16_t>(to_number(text, 1, UINT16_MAX));
    for (const auto& known : std::span(decap.ports, decap.others)) {
        if (known.port == port && known.tunnel == kind.bit)
            return;
        if (known.port == port)
            throw UsageError(fmt::format("port {} already belongs to another tunnel", port));
    }
    if (decap.others == MAX_TUNNEL_PORTS)
        throw UsageError(fmt::format("at most {} ports can be given", MAX_TUNNEL_PORTS));
    decap.ports[decap.others++] = {port, static_cast<std::uint16_t>(kind.bit)};
}

/// The place of `word` among the names of a table's entries.
std::size_t index_among(const auto& table, auto name_of, const std::string& word,
                        const char* noun) {
    std::vector<std::string> names;
    for (const auto& entry : table)
        names.emplace_back(std::invoke(name_of, entry));
    const auto found = std::ranges::find(names, lower_case(word));
    if (found == names.end())
        throw UsageError(
            fmt::format("unknown {} {}; choose {}", noun, shown(word), alternatives(names)));
    return found - names.begin();
}

void decap(Draft& draft, Arguments& arguments) {
    do {
        const std::string& word = arguments.word();
        const std::size_t colon = word.find(':');
        const TunnelKind& kind = tunnel_kinds.at(
            index_among(tunnel_kinds, &TunnelKind::name, word.substr(0, colon), "tunnel"));
        if (colon == std::string::npos)
            draft.config.decap.standard |= kind.bit;
        else
            add_tunnel_port(draft.config.decap, kind, word.substr(colon + 1));
    } while (!arguments.empty());
}

void ignore_feed(Draft& draft, Arguments& arguments) {
    do {
        draft.config.ignored_faults.push_back(static_cast<Fault>(
            index_among(fault_names, std::identity{}, arguments.word(), "fault")));
    } while (!arguments.empty());
}

// clang-format off
constexpr std::array ourmon_directives = std::to_array<Directive>({
    {"sysname NAME",
     [](Draft& d, Arguments& a) { d.config.sysname = to_name(a.word(), "the sysname"); }},
    {"fixed_ipproto", [](Draft& d, Arguments&) { d.config.fixed.protocols = true; }},
    {"fixed_tcp3 PORT PORT", fixed_tcp3},
    {"fixed_iprange1 NETWORK NETWORK LABEL LABEL", fixed_iprange1},
    {"fixed_cast NETWORK", [](Draft& d, Arguments& a) { d.config.fixed.cast = a.network(); }},
    {"fixed_size", [](Draft& d, Arguments&) { d.config.fixed.sizes = true; }},
    {R"(bpf "SET" "LABEL" "EXPR")", bpf_first},
    {R"(bpf-next "LABEL" "EXPR")", bpf_next},
    {R"(cbpf "net" "SET" "LABEL" "NETWORK")", cbpf},
    {"bpf-noxtra", [](Draft& d, Arguments&) { latest_set(d).counts_other = false; }},
    {"bpf-packets", [](Draft& d, Arguments&) { d.unit = Unit::packets; }},
    {"bpf-bytes", [](Draft& d, Arguments&) { d.unit = Unit::bytes; }},
    {"topn_irc NUMBER", topn_irc},
    {"topn_syn_sort 0|1",
     [](Draft& d, Arguments& a) { d.config.syn_by_work_weight = a.number(0, 1) == 0; }},
    {"topn_syn_wormfile DIR", [](Draft& d, Arguments& a) { worm_test(d).directory = a.word(); }},
    {"topn_syn_wormdiff SYNS",
     [](Draft& d, Arguments& a) { worm_test(d).difference = a.number(0, largest_count); }},
    {"tworm_weight PERCENT",
     [](Draft& d, Arguments& a) { worm_test(d).least_weight = a.number(0, 100); }},
    {"topn_syn_homeip NETWORK", home_of_worms},
    {"trigger_worm HOSTS PACKETS DIR", ourmon_trigger<OurmonTrigger::worm>},
    {"trigger_topn_ip FLOWS PACKETS DIR", ourmon_trigger<OurmonTrigger::flows>},
    {"drop_trigger DROPS PACKETS DIR", ourmon_trigger<OurmonTrigger::drops>},
});

constexpr std::array own_directives = std::to_array<Directive>({
    {"home NETWORK...", add_networks<&Config::home>},
    {"trusted NETWORK...", add_networks<&Config::trusted>},
    {R"(network "NAME" NETWORK...)", add_named_network},
    {R"(geo "FILE")", add_geo},
    {R"(blocklist "NAME" "FILE")", [](Draft& d, Arguments& a) { add_blocklist(d, a, false); }},
    {"darknet NETWORK...", add_networks<&Config::darknet>},
    {"decap TUNNEL[:PORT]...", decap},
    {"truncated", [](Draft& d, Arguments&) { d.config.truncated = true; }},
    {"ignore_feed FAULT...", ignore_feed},
    {"names [on|off]", turn_on_or_off<&Config::names>},
    {"owners [on|off]", turn_on_or_off<&Config::owners>},
    {"suspects on|off", [](Draft& d, Arguments& a) { d.config.suspects_switch = is_on(a); }},
    {"block floods [dry-run]", block},
    {"suspect_memory TIME", suspect_memory},
    {"suspect_ports NUMBER", suspect_limit<&SuspectLimits::ports>},
    {"suspect_addresses NUMBER", suspect_limit<&SuspectLimits::addresses>},
    {"suspect_sources NUMBER", suspect_limit<&SuspectLimits::flood_sources>},
    {"max_flows NUMBER",
     [](Draft& d, Arguments& a) {
         d.config.least_flows = d.config.max_flows = a.number(1, largest_table);
         d.config.report_flows = 16 * d.config.max_flows;
     }},
    {"kernel_memory SIZE",
     [](Draft& d, Arguments& a) {
         size_limit<&Config::kernel_memory>(d, a);
         d.config.has_kernel_memory = true;
     }},
    {R"(trigger "NAME" "RULE" [OPTION=VALUE...])", add_trigger},
    {R"(notify "URL"|syslog [ca=FILE] [format=json|text|teams])", add_receiver},
    {R"(include "FILE")", [](Draft& d, Arguments& a) { d.include(path_named(d, a.word())); }},
    {"recorder_packets NUMBER",
     [](Draft& d, Arguments& a) { d.config.recorder_packets = a.number(1, largest_table); }},
    {"capture_limit SIZE", size_limit<&Config::capture_limit>},
    {"history_keep TIME",
     [](Draft& d, Arguments& a) { d.config.history_keep = to_duration(a.rest()); }},
    {"summary_keep TIME",
     [](Draft& d, Arguments& a) { d.config.summary_keep = to_duration(a.rest()); }},
    {"history_limit SIZE", size_limit<&Config::history_limit>},
});

/// These belong to Ourmon releases after 2.4, whose forms are not known for certain. So a line that
/// does not fit is only a warning.
constexpr std::array later_ourmon_directives = std::to_array<Directive>({
    {R"(blist_include "NAME" "FILE")", [](Draft& d, Arguments& a) { add_blocklist(d, a, true); }},
    {"honeynet NETWORK...", add_networks<&Config::darknet>},
});
// clang-format on

constexpr std::array ourmon_list_keywords = std::to_array<std::string_view>(
    {"topn_ip", "topn_port", "topn_syn", "topn_icmperror", "topn_scans", "topn_port_scans"});

const Directive* find_in(std::span<const Directive> table, std::string_view keyword) {
    const auto found = std::ranges::find(table, keyword, &Directive::keyword);
    return found == table.end() ? nullptr : &*found;
}

void carry_out(Draft& draft, std::span<const Word> words, std::string_view usage, bool is_ourmons,
               const auto& apply) {
    Arguments arguments(words.subspan(1), usage);
    apply(draft, arguments);
    if (const std::string unused = arguments.unused(); !unused.empty()) {
        const std::string surplus = fmt::format("{}; the form is: {}", shown(unused), usage);
        if (!is_ourmons)
            throw UsageError("unexpected " + surplus);
        // Ourmon ignores extra words, so its users put remarks there.
        draft.warn("ignoring " + surplus);
    }
}

} // namespace

void open_set(Draft& draft, std::string_view name) {
    std::vector<FilterSet>& sets = draft.config.sets;
    const bool taken = std::ranges::find(sets, name, &FilterSet::name) != sets.end();
    // Opened even if it is faulty, so that the lines after it are judged on their own.
    sets.push_back({.name = std::string(name), .unit = draft.unit});
    to_name(name, "a set's name");
    if (taken)
        throw UsageError(fmt::format("there is already a set named {}; choose another name, "
                                     "or continue that set with bpf-next",
                                     shown(name)));
    if (!is_plain_word(name, "_-. "))
        draft.warn(fmt::format("Ourmon's back end puts the set name {} into file names and shell "
                               "commands; for it, keep to letters, digits, _ and -",
                               shown(name)));
}

void add_line(Draft& draft, std::string_view label, std::string_view expression) {
    FilterSet& set = draft.config.sets.back();
    if (std::ranges::find(set.lines, label, &FilterLine::label) != set.lines.end())
        throw UsageError(fmt::format("set {} already has a line labelled {}; choose another label",
                                     shown(set.name), shown(label)));
    if (trimmed(expression).empty())
        throw UsageError("the expression is empty; \"len >= 0\" matches every packet");

    // An expression that serves as its own label may be long, or hold colons.
    const bool is_own_label = label == trimmed(expression);
    set.lines.push_back({is_own_label ? printable(label) : to_name(label, "a label"),
                         std::string(expression), draft.origin});
    ++draft.expressions;
    if (draft.for_ourmon && !suits_rrdtool(label))
        draft.warn(fmt::format("Ourmon's back end cannot graph the label {}; it takes 1 to 19 "
                               "letters, digits and _, but not \"xtra\"",
                               shown(label)));
}

std::vector<std::string> keywords() {
    std::vector<std::string> known;
    for (const auto table : {std::span<const Directive>(ourmon_directives),
                             {own_directives},
                             {later_ourmon_directives}})
        for (const Directive& directive : table)
            known.emplace_back(directive.keyword());
    for (const List* list : lists::catalogue())
        if (std::ranges::count(known, list->directive) == 0)
            known.emplace_back(list->directive);
    return known;
}

void apply_directive(Draft& draft, std::span<const Word> words) {
    const std::string keyword = lower_case(words[0].text);
    if (const Directive* ourmons = find_in(ourmon_directives, keyword)) {
        carry_out(draft, words, ourmons->usage, true, ourmons->apply);
    } else if (const Directive* own = find_in(own_directives, keyword)) {
        carry_out(draft, words, own->usage, false, own->apply);
    } else if (std::ranges::count(lists::catalogue(), keyword, &List::directive) > 0) {
        carry_out(
            draft, words, keyword + " ROWS", std::ranges::count(ourmon_list_keywords, keyword) > 0,
            [&](Draft& d, Arguments& a) { d.config.list_rows[keyword] = a.number(0, max_rows); });
    } else if (keyword == "bpf_trigger" || keyword == "udperror_trigger") {
        draft.warn(fmt::format("ignoring {}, which belongs to Ourmon releases after 2.4; write: {}",
                               keyword, trigger_in_place_of(draft, words)));
    } else if (const Directive* later = find_in(later_ourmon_directives, keyword)) {
        try {
            carry_out(draft, words, later->usage, true, later->apply);
        } catch (const UsageError& fault) {
            draft.warn(fmt::format("ignoring {}: {}", keyword, fault.what()));
        }
    } else if (keyword == "cbpf-next") {
        draft.warn(fmt::format("ignoring {}, which belongs to Ourmon releases after 2.4", keyword));
    } else {
        throw UsageError(
            fmt::format("unknown directive {}; {}", shown(words[0].text),
                        did_you_mean(keyword, keywords()).value_or("weir.conf(5) lists them")));
    }
}

} // namespace weir::config
