#include "user/sensor/triggers/firing.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "user/common/services.hpp"
#include "user/common/text.hpp"
#include "user/lists/metrics.hpp"
#include "user/model/trouble.hpp"

namespace weir::sensor {
namespace {

constexpr std::size_t most_hosts_in_a_line = 3;

std::string shown_value(const Firing& firing) {
    const std::string_view unit = unit_of(firing.trigger),
                           rate = firing.trigger.in_bits ? "bit/s" : "pps";
    if (const auto& reading = firing.usual)
        return fmt::format("{:.1f}x ({} against {})", firing.value,
                           si_quantity(reading->rate, rate), si_quantity(reading->usual, rate));
    if (firing.trigger.meter == Meter::services)
        return unit == "ms" ? delay_text(firing.value) : ratio_text(firing.value / 100);
    return unit == rate ? si_quantity(firing.value, unit)
                        : fmt::format("{:.0f}{}", firing.value, unit);
}

/// Fills in a text that the trigger has brought with it.
std::string own_text(std::string_view text, const Firing& firing, const std::string& where = {}) {
    const std::vector<std::uint8_t>& protocols = firing.selection.protocols;
    return fmt::format(fmt::runtime(text), fmt::arg("value", firing.value),
                       fmt::arg("where", where),
                       fmt::arg("bpf", protocols.empty() ? "ip" : protocol_name(protocols[0])));
}

std::string firing_text(const Firing& firing, const std::string& file) {
    const Trigger& trigger = firing.trigger;
    const std::string where = file.empty() ? "" : ", packets are in " + file;
    if (!trigger.fired_text.empty())
        return own_text(trigger.fired_text, firing, where);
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
    if (!trigger.rearmed_text.empty())
        return own_text(trigger.rearmed_text, ending);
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
    if (trigger.meter == Meter::services)
        return lists::metric_named(trigger.metric)->rule.units.front();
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
    return {.time = firing.time,
            .kind = KnownKind("trigger"),
            .text = firing_text(firing, file),
            .file = file,
            .trigger = trigger.name,
            .incident_id = firing.incident_id(),
            .blame = firing.blame,
            .incident = firing.incident,
            .is_expected = trigger.meter == Meter::incidents && trigger.sustain == Duration{}};
}

Event rearming_event(const Firing& ending) {
    return {.time = ending.time,
            .kind = KnownKind("rearm"),
            .text = rearming_text(ending),
            .trigger = ending.trigger.name,
            .incident_id = ending.incident_id(),
            .blame = ending.blame,
            .incident = ending.incident,
            .is_expected = ending.trigger.meter == Meter::incidents};
}

std::string describe_failure(const Trigger& trigger, std::string_view reason) {
    return fmt::format(fmt::runtime(trigger.failed_text), fmt::arg("name", trigger.name),
                       fmt::arg("reason", reason));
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
