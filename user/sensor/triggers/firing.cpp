#include "user/sensor/triggers/firing.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "user/common/services.hpp"
#include "user/common/text.hpp"

namespace weir::sensor {
namespace {

constexpr std::size_t most_hosts_in_a_line = 3;

std::string shown_value(const Firing& firing) {
    const std::string_view unit = unit_of(firing.trigger),
                           rate = firing.trigger.in_bits ? "bit/s" : "pps";
    if (const auto& reading = firing.usual)
        return fmt::format("{:.1f}x ({} against {})", firing.value,
                           si_quantity(reading->rate, rate), si_quantity(reading->usual, rate));
    return unit == rate ? si_quantity(firing.value, unit)
                        : fmt::format("{:.0f}{}", firing.value, unit);
}

std::string firing_text(const Firing& firing, const std::string& file) {
    const Trigger& trigger = firing.trigger;
    const std::string where = file.empty() ? "" : ", packets are in " + file;
    const std::vector<std::uint8_t>& protocols = firing.selection.protocols;
    if (trigger.syntax == TriggerSyntax::ourmon_worm)
        return fmt::format("tworm trigger on, current worm count is {:.0f}{}", firing.value, where);
    if (trigger.syntax == TriggerSyntax::ourmon_flows)
        return fmt::format("topn_ip trigger is on, threshold is {:.0f}{}, bpf {}.", firing.value,
                           where, protocols.empty() ? "ip" : protocol_name(protocols[0]));
    if (trigger.meter == Meter::incidents)
        return fmt::format("{} trigger on for {}{}", trigger.name, firing.incident->title(), where);

    const auto named = [](const char* way, const std::vector<Network>& hosts) {
        return hosts.empty() ? "" : way + spaced(hosts, most_hosts_in_a_line);
    };
    return fmt::format("{} trigger on, {} at {}{}{}{}", trigger.name, trigger.rule,
                       shown_value(firing), named(" from ", firing.blame.culprits),
                       named(" to ", firing.blame.victims), where);
}

std::string rearming_text(const Firing& ending) {
    const Trigger& trigger = ending.trigger;
    if (trigger.syntax == TriggerSyntax::ourmon_worm)
        return fmt::format("tworm trigger OFF, current worm count is {:.0f}", ending.value);
    if (trigger.syntax == TriggerSyntax::ourmon_flows)
        return fmt::format("topn_ip trigger is OFF, threshold is {:.0f}", ending.value);
    if (trigger.meter == Meter::incidents)
        return fmt::format("{} trigger off for {}", trigger.name, ending.incident->title());
    return fmt::format("{} trigger off, now at {}", trigger.name, shown_value(ending));
}

} // namespace

std::string_view unit_of(const Trigger& trigger) {
    if (trigger.of_usual)
        return "x usual";
    if (trigger.meter == Meter::hosts || trigger.meter == Meter::incidents)
        return "";
    if (trigger.meter == Meter::new_flows)
        return "/s";
    return trigger.in_bits ? "bit/s" : "pps";
}

std::string spaced(const std::vector<Network>& networks, std::size_t most) {
    std::string text;
    for (std::size_t i = 0; i < std::min(most, networks.size()); ++i)
        text += (i > 0 ? " " : "") + networks[i].short_text();
    return networks.size() > most ? fmt::format("{} and {} more", text, networks.size() - most)
                                  : text;
}

// A trigger on incidents gets no notice of its own, since the incident's notice says the same. The
// exception is a trigger with for=, which fires later.
Event firing_event(const Firing& firing, const std::string& file) {
    const Trigger& trigger = firing.trigger;
    return {firing.time,
            KnownKind("trigger"),
            firing_text(firing, file),
            file,
            trigger.name,
            firing.incident ? firing.incident->id : 0,
            firing.blame,
            firing.incident,
            trigger.meter == Meter::incidents && trigger.sustain == Duration{}};
}

Event rearming_event(const Firing& ending) {
    return {ending.time, KnownKind("rearm"),  rearming_text(ending),
            "",          ending.trigger.name, ending.incident ? ending.incident->id : 0,
            {},          ending.incident,     ending.trigger.meter == Meter::incidents};
}

std::string describe_failure(const Trigger& trigger, std::string_view reason) {
    return fmt::format("{} trigger failed: {}{}", trigger.name, reason,
                       trigger.syntax == TriggerSyntax::ourmon_flows ? "." : "");
}

Event removal_event(Time time, std::uint64_t captures) {
    return {.time = time,
            .kind = KnownKind("disk"),
            .text = captures == 1
                        ? "capture_limit reached, removed the oldest capture"
                        : fmt::format("capture_limit reached, removed the {} oldest captures",
                                      captures),
            .is_expected = true};
}

} // namespace weir::sensor
