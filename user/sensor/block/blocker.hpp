// `block floods`: keeps the kernel's rules equal to the filters of the open floods at home.
#pragma once

#include "user/incidents/incidents.hpp"
#include "user/sensor/event_queue.hpp"

namespace weir::sensor {

/// Whether the incident is a flood whose filter may be put to work under this configuration. A
/// filter from an earlier run, or from before `trusted` was changed, must first be worked out
/// again.
bool has_current_filter(const Incident& incident, const Config& config);

class Blocker {
public:
    Blocker(incidents::Incidents& incidents, EventQueue& events)
        : incidents_(incidents), events_(events) {}

    /// Gives each incident the packets that were blocked for it. Call it before the incidents get
    /// the sample, so that their events have those.
    void count(const Sample& sample);

    /// Brings the source's rules up to date, and renews them. Call it after each sample and reload.
    void enforce(Source& source, const Config& config);

    /// Lifts all rules, since the sensor is stopping.
    void finish(Source& source);

private:
    /// One place in Blocks. It keeps its incident until that is over, even while it has no rule.
    struct Place {
        IncidentPtr incident;
        std::string rule; ///< The one in force.
        bool is_dry_run = false;
    };

    /// The place of the incident with that id, or with 0 a free one. Null if there is none.
    Place* place_of(std::uint64_t id);
    /// Why the incident is not to be blocked; empty if it is.
    [[nodiscard]] std::string objection_to(const Incident& incident, const Config& config) const;
    void install(Source& source, const Blocks& blocks, bool is_dry_run);
    void lift(Place& place, const std::string& reason);
    /// Says why a filter is not put to work, unless that has been said.
    void refuse(const Incident& incident, const std::string& reason);
    void raise(KnownKind kind, const Incident& incident, const std::string& phrase,
               const std::string& rule);

    incidents::Incidents& incidents_;
    EventQueue& events_;
    std::array<Place, MAX_BLOCKS> places_;
    /// By the ids of open incidents: the reason that an event has last given for not blocking each.
    std::map<std::uint64_t, std::string> refusals_;
    std::vector<Network> local_networks_;
    SteadyTime renewed_;

    // These are set while the source refuses the rules.
    std::string failure_;
    Blocks refused_;
    SteadyTime refused_at_;
};

} // namespace weir::sensor
