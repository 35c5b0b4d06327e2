#include "user/sensor/triggers/programs.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "user/lists/suspects.hpp"
#include "user/output/output.hpp"

namespace weir::sensor {
namespace {

/// An environment variable has at most 128 KiB.
constexpr std::size_t most_told_hosts = 2048;
/// Only those of triggers that a reload removed in mid-incident can pile up.
constexpr std::size_t most_open_excursions = 4096;

void add_missing(std::vector<Network>& all, const std::vector<Network>& more) {
    for (const Network& network : more)
        if (all.size() < most_told_hosts && std::ranges::count(all, network) == 0)
            all.push_back(network);
}

} // namespace

void Programs::begin(const Firing& firing, const std::string& file) {
    const Told told{firing.blame, firing.incident ? firing.incident->filter.pcap : "", file};
    if (!firing.trigger.exec.empty())
        runner_.start({firing.trigger.exec, variables("trigger", firing, told)});
    if (firing.trigger.exec_end.empty())
        return;

    const std::lock_guard lock(mutex_);
    if (open_.size() >= most_open_excursions)
        open_.erase(open_.begin());
    // It may fire again for other hosts before it ends.
    Blame& all = open_.try_emplace(firing.excursion(), told).first->second.blame;
    add_missing(all.culprits, told.blame.culprits);
    add_missing(all.victims, told.blame.victims);
}

void Programs::end(const Firing& ending) {
    const std::lock_guard lock(mutex_);
    const auto known = open_.extract(ending.excursion());
    const IncidentPtr& incident = ending.incident;
    // After a restart, only the incident remembers.
    const Told told = known ? known.mapped()
                            : Told{ending.blame, incident ? incident->filter.pcap : "",
                                   incident ? incident->file : ""};
    if (!ending.trigger.exec_end.empty())
        runner_.start({ending.trigger.exec_end, variables("rearm", ending, told)});
}

std::vector<std::string> Programs::variables(const char* event, const Firing& firing,
                                             const Told& told) const {
    const Trigger& trigger = firing.trigger;
    std::string json;
    if (firing.incident) {
        Incident incident = *firing.incident;
        incident.file = incident.file.empty() ? told.file : incident.file;
        json = output::format_json_row(lists::row_of(incident));
    }
    return {fmt::format("WEIR_EVENT={}", event),
            "WEIR_TRIGGER=" + trigger.name,
            "WEIR_RULE=" + trigger.rule,
            fmt::format("WEIR_VALUE={:.0f}", firing.value),
            fmt::format("WEIR_UNIT={}", unit_of(trigger)),
            "WEIR_TIME=" + iso_time(firing.time),
            "WEIR_CULPRITS=" + spaced(told.blame.culprits),
            "WEIR_VICTIMS=" + spaced(told.blame.victims),
            "WEIR_FILTER=" + told.filter,
            "WEIR_INCIDENT=" + json,
            "WEIR_CAPTURE=" + told.file,
            "WEIR_SYSNAME=" + firing.sysname,
            mode_ == RunMode::replay ? "WEIR_REPLAY=1" : "WEIR_REPLAY=0"};
}

} // namespace weir::sensor
