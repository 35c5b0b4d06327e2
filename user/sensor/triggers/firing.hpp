// A trigger's firing, and how it is put into words.
#pragma once

#include <optional>
#include <string>

#include "user/model/config.hpp"
#include "user/recorder/ring_reader.hpp"
#include "user/sensor/triggers/parties.hpp"
#include "user/sensor/triggers/usual.hpp"

namespace weir::sensor {

/// The time from a trigger's firing until it re-arms, known by the trigger's name and an incident's
/// id. A trigger on incidents has one for each incident. Any other has one at a time, with id 0.
using Excursion = std::pair<std::string, std::uint64_t>;

/// A trigger's firing. The end of an excursion is described in the same way, but has no capture.
struct Firing {
    Trigger trigger; ///< If it watches both bits and packets, `in_bits` says which fired it.
    std::string sysname;
    Time time;  ///< The end of the second that was judged.
    Time onset; ///< The start of the traffic that made it fire.
    double value = 0;
    std::optional<Usual::Reading> usual;
    Blame blame;
    /// Flows cannot tell what an expression matched. If this is set, the packets decide the blame.
    bool blames_packets = false;
    Parties parties; ///< Of all traffic since it passed the threshold. Empty without flows.
    /// The incident that it fired for, or else a flood at its victim. It may be null.
    IncidentPtr incident;

    // These choose the packets of its capture.
    Time from;
    std::string expression;
    recorder::PacketSelection selection;

    [[nodiscard]] std::uint64_t incident_id() const { return incident ? incident->id : 0; }
    [[nodiscard]] Excursion excursion() const {
        return {trigger.name, trigger.meter == Meter::incidents ? incident->id : 0};
    }
};

Event firing_event(const Firing& firing, const std::string& file);
Event rearming_event(const Firing& ending);
std::string describe_failure(const Trigger& trigger, std::string_view reason);
Event removal_event(Time time, std::uint64_t captures);

/// "bit/s", "pps", "/s", "x usual", or nothing for a count.
std::string_view unit_of(const Trigger& trigger);

/// "192.0.2.1 198.18.0.0/24"
std::string spaced(const std::vector<Network>& networks, std::size_t most = SIZE_MAX);

} // namespace weir::sensor
