// The trigger directive, and Ourmon's three.
#include <algorithm>
#include <limits>

#include <fmt/format.h>

#include "user/common/error.hpp"
#include "user/common/text.hpp"
#include "user/config/draft.hpp"

namespace weir::config {
namespace {

constexpr std::uint64_t most_packets = std::numeric_limits<std::int64_t>::max();

bool to_answer(std::string_view word) {
    const std::string answer = lower_case(word);
    if (answer != "yes" && answer != "no")
        throw UsageError(fmt::format("expected yes or no, not {}", shown(word)));
    return answer == "yes";
}

[[noreturn]] void refuse_option(const std::string& key) {
    const std::vector<std::string> known{
        "for=",     "cooldown=", "before=", "after=",    "packets=",
        "snaplen=", "filter=",   "exec=",   "exec_end=", "capture="};
    throw UsageError(
        fmt::format("unknown option {}; {}", shown(key),
                    did_you_mean(key + "=", known).value_or("choose " + alternatives(known))));
}

void read_option(Trigger& trigger, std::string_view option) {
    const std::size_t equals = option.find('=');
    if (equals == std::string_view::npos)
        throw UsageError(fmt::format("{} is not an option such as after=10s", shown(option)));
    const std::string key = lower_case(option.substr(0, equals));
    const std::string_view value = option.substr(equals + 1);
    if (trimmed(value).empty())
        throw UsageError(fmt::format("{} has no value", shown(option)));

    if (key == "for")
        trigger.sustain = to_duration(value);
    else if (key == "cooldown")
        trigger.cooldown = to_duration(value);
    else if (key == "before")
        trigger.before = to_duration(value);
    else if (key == "after")
        trigger.after = to_duration(value);
    else if (key == "packets")
        trigger.packets = to_number(value, 1, most_packets);
    else if (key == "snaplen")
        trigger.snaplen = to_number(value, 14, 65535);
    else if (key == "filter")
        trigger.filter = value;
    else if (key == "exec")
        trigger.exec = split_command(value);
    else if (key == "exec_end")
        trigger.exec_end = split_command(value);
    else if (key == "capture")
        trigger.captures = to_answer(value);
    else
        refuse_option(key);
    trigger.has_own_snaplen |= key == "snaplen";
}

std::string to_file_name(std::string_view name) {
    constexpr std::size_t longest = 64;
    if (name.empty() || name.size() > longest || !is_plain_word(name, "_-.") ||
        !is_plain_word(name.substr(0, 1), "_"))
        throw UsageError(fmt::format("a trigger names its capture files, so {} must be 1 to {} "
                                     "letters, digits, _, - and ., with no - or . first",
                                     shown(name), longest));
    return std::string(name);
}

void keep_trigger(Draft& draft, Trigger trigger) {
    std::vector<Trigger>& triggers = draft.config.triggers;
    const auto namesake = std::ranges::find(triggers, trigger.name, &Trigger::name);
    // A file may replace a trigger of one that it has included.
    std::size_t& depth = draft.trigger_depths[trigger.name];
    if (namesake != triggers.end() && depth <= draft.open_files.size())
        throw UsageError(fmt::format("there is already a trigger named {}, at {}",
                                     shown(trigger.name), namesake->origin));
    if (namesake != triggers.end())
        triggers.erase(namesake);
    depth = draft.open_files.size();
    if (triggers.size() == max_triggers)
        throw UsageError(fmt::format("this passes the limit of {} triggers", max_triggers));
    trigger.origin = draft.origin;
    draft.config.worms.enabled |= trigger.metric == "worms";
    triggers.push_back(std::move(trigger));
}

/// Scripts read Ourmon's event log, so these triggers keep its wording.
Trigger lowered(OurmonTrigger which, std::uint64_t threshold) {
    if (which == OurmonTrigger::worm)
        return {.name = "tworm",
                .rule = fmt::format("worms >= {}", threshold),
                .filter = "tcp[tcpflags] & tcp-syn != 0 or (ip6[6] = 6 and ip6[53] & tcp-syn != 0)",
                .fired_text = "tworm trigger on, current worm count is {value:.0f}{where}",
                .rearmed_text = "tworm trigger OFF, current worm count is {value:.0f}"};
    if (which == OurmonTrigger::flows)
        return {.name = "topn_ip",
                .rule = fmt::format("flows >= {}/s", threshold),
                .filter = "ip or ip6",
                .picks_protocol = true,
                .fired_text = "topn_ip trigger is on, threshold is {value:.0f}{where}, bpf {bpf}.",
                .rearmed_text = "topn_ip trigger is OFF, threshold is {value:.0f}",
                .failed_text = "topn_ip trigger failed: {reason}."};
    return {.name = "drops", .rule = fmt::format("drops >= {} pps", threshold)};
}

} // namespace

void add_trigger(Draft& draft, Arguments& arguments) {
    Trigger trigger{.name = to_file_name(arguments.word()), .rule = arguments.quoted()};
    read_rule(trigger);
    if (trigger.meter == Meter::incidents) // Incidents have limits of their own.
        trigger.cooldown = {};
    while (!arguments.empty())
        read_option(trigger, arguments.word());
    keep_trigger(draft, std::move(trigger));
}

void add_ourmon_trigger(Draft& draft, Arguments& arguments, OurmonTrigger which) {
    Trigger trigger = lowered(which, arguments.number(0, most_packets));
    read_rule(trigger);
    trigger.after.reset();
    trigger.packets = arguments.number(0, most_packets);
    trigger.directory = arguments.word();

    // In Ourmon, a directive that is repeated replaces the earlier one.
    std::erase_if(draft.config.triggers,
                  [&](const Trigger& old) { return old.name == trigger.name && !old.after; });
    keep_trigger(draft, std::move(trigger));
}

// Later releases of Ourmon have `bpf_trigger "SET" "LABEL" THRESHOLD PACKETS DIR` and
// `udperror_trigger WEIGHT PACKETS DIR`. This gives the line that does the same in weir.
std::string trigger_in_place_of(const Draft& draft, std::span<const Word> words) {
    const auto word = [&](std::size_t place, const char* otherwise) {
        return place < words.size() && is_plain_word(words[place].text, "_-.") ? words[place].text
                                                                               : otherwise;
    };
    if (lower_case(words[0].text) == "udperror_trigger")
        return fmt::format(R"(trigger "udperror" "udp.weight >= {}" packets={})", word(1, "WEIGHT"),
                           word(2, "N"));
    const std::vector<FilterSet>& sets = draft.config.sets;
    const auto set = std::ranges::find(sets, word(1, ""), &FilterSet::name);
    return fmt::format(R"(trigger "{0}_{1}" "{0}.{1} >= {2} {3}" packets={4})", word(1, "SET"),
                       word(2, "LABEL"), word(3, "RATE"),
                       (set != sets.end() ? set->unit : draft.unit) == Unit::packets ? "pps"
                                                                                     : "bit/s",
                       word(4, "N"));
}

} // namespace weir::config
