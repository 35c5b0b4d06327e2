// What weir makes of a scene.
#pragma once

#include <functional>
#include <set>

#include "tests/tools/scenes/wire.hpp"
#include "user/model/report.hpp"
#include "user/model/sample.hpp"

namespace weir::scenes {

using Reports = std::vector<Report>;
using Events = std::vector<Event>;

/// With no directives, the built-in one.
ConfigPtr config_of(const std::string& directives);

/// Sorts packets into a capture, and takes it through the same stages as `weir dump -r` does.
class Replay {
public:
    explicit Replay(const Packets& packets, const std::string& directives = {});

    /// Of the whole capture.
    [[nodiscard]] Report report() const;
    /// As with `-a`.
    [[nodiscard]] Reports reports(int period_seconds) const;
    /// Those that a sensor would raise, its triggers' among them. Give the triggers `capture=no`.
    [[nodiscard]] Events events() const;
    /// The events of which a receiver would be told. It takes a `notify` directive.
    [[nodiscard]] Events notices() const;

private:
    [[nodiscard]] Reports reports_by(std::optional<Duration> period) const;

    std::vector<SamplePtr> samples_;
};

/// Replays more than fits in memory. `play` is called on another thread for one minute after
/// another, until it gives null. Otherwise it gives its packets so far, and this takes those that
/// are due.
void replay_stream(const std::function<Packets*(double start, double end)>& play,
                   const std::string& directives, const std::function<void(const Sample&)>& visit);

/// The events that a sensor raises for the samples that `next` gives, until it gives null.
Events sensor_events(const std::function<SamplePtr()>& next);

Events of_kinds(Events events, const std::set<std::string>& kinds);
std::vector<std::string> kinds_of(const Events& events);

/// Each suspect as "KIND HOST" or "KIND NETWORK".
std::set<std::string> named(const Report& report);
std::set<std::string> named(const Reports& reports);

} // namespace weir::scenes
