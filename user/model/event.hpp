#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "user/common/address.hpp"
#include "user/common/time.hpp"

namespace weir {

enum class Severity { routine, good, warning, alarm };

/// Where an event stands in the life of an incident, a trigger's excursion or a fault.
enum class Phase : std::uint8_t { single, begins, changes, ends };

struct EventKind {
    std::string_view name;
    Severity severity = Severity::warning;
    bool of_sensor = true; ///< If false, it appears only in a viewer or in a notice.
    bool is_news = true;   ///< Whether receivers get a notice of it.
    Phase phase = Phase::single;
    bool of_incident = false; ///< Whether it tells of an incident's start, change or end.
};

inline constexpr std::array event_kinds = std::to_array<EventKind>({
    {.name = "start", .severity = Severity::routine, .is_news = false},
    {"reload"},
    {.name = "suspect", .severity = Severity::alarm, .phase = Phase::begins, .of_incident = true},
    {.name = "changed", .severity = Severity::alarm, .phase = Phase::changes, .of_incident = true},
    {.name = "cleared", .severity = Severity::good, .phase = Phase::ends, .of_incident = true},
    {.name = "outage", .severity = Severity::alarm, .phase = Phase::begins, .of_incident = true},
    {.name = "recovered", .severity = Severity::good, .phase = Phase::ends, .of_incident = true},
    {.name = "blocked", .severity = Severity::good},
    {"unblocked"},
    {"omitted"},
    {.name = "trigger", .severity = Severity::alarm, .phase = Phase::begins},
    {.name = "rearm", .severity = Severity::routine, .phase = Phase::ends},
    {.name = "capture", .severity = Severity::good, .is_news = false},
    {"exec"},
    {"interface"},
    {.name = "feed", .is_news = false},
    {.name = "clock", .is_news = false},
    {"stall"},
    {"disk", Severity::alarm},
    {"history"},
    {"ipfix"},
    {.name = "notify", .is_news = false},
    {"summary", Severity::routine, false},
    {"sensor", Severity::warning, false},
    {"saved", Severity::routine, false},
});

/// A kind that is not in the table, because a later release stored it, counts as a warning.
constexpr EventKind event_kind(std::string_view name) {
    for (const EventKind& kind : event_kinds)
        if (kind.name == name)
            return kind;
    return {.is_news = false};
}

/// The name of a kind, which does not compile unless it is in the table.
class KnownKind {
public:
    consteval KnownKind(const char* name) {
        for (const EventKind& kind : event_kinds)
            if (kind.name == name)
                name_ = name;
        if (name_ == nullptr)
            throw std::logic_error("add this to event_kinds");
    }

    operator std::string() const { return name_; }

private:
    const char* name_ = nullptr;
};

/// The hosts or networks that sent some traffic, and those that got it. The worst come first.
struct Blame {
    std::vector<Network> culprits, victims;
};

struct Incident;

struct Event {
    Time time;
    /// Set it from a KnownKind. It is text, since a history may hold kinds from a later release.
    std::string kind;
    std::string text;
    std::string file; ///< The capture that it is about, if any.

    // These repeat the facts of `text`, so that nothing has to parse it.
    std::string trigger;           ///< The one that fired, re-armed or saved the capture.
    std::uint64_t incident_id = 0; ///< The incident that it is about, or 0.
    Blame blame;

    // These stay within the sensor.
    std::string rule; ///< The filter with which `text` ends, after a colon and a space, if it does.
    std::shared_ptr<const Incident> incident; ///< The record of `incident_id` at that time.
    bool is_expected = false; ///< If true, it gets no notice even if its kind is news.

    [[nodiscard]] Severity severity() const { return event_kind(kind).severity; }
    [[nodiscard]] Phase phase() const { return event_kind(kind).phase; }
};

} // namespace weir
