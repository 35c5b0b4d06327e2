#include "user/sensor/block/blocker.hpp"

#include <fmt/format.h>

#include "user/common/error.hpp"

namespace weir::sensor {
namespace {

/// Whether all of the network is at home. It may span several networks there.
bool is_at_home(const Network& network, const std::vector<Network>& home) {
    if (std::ranges::any_of(home, [&](const Network& each) { return each.holds(network); }))
        return true;
    if (network.is_host() || !within(home, network.address))
        return false;
    const unsigned length = network.length();
    Address upper = network.address;
    upper.bytes.at(length / 8) |= 0x80 >> length % 8;
    return is_at_home(Network::with_prefix(network.address, length + 1), home) &&
           is_at_home(Network::with_prefix(upper, length + 1), home);
}

/// The kernel may refuse rules only for a while, as when it is short of memory.
constexpr std::chrono::seconds retry_interval{10};
constexpr std::string_view not_at_home = "its target is not at `home`";

} // namespace

bool has_current_filter(const Incident& incident, const Config& config) {
    return !incident.is_over && !incident.filter.pcap.empty() &&
           incident.filtered_under != nullptr && incident.filtered_under->trusted == config.trusted;
}

void Blocker::count(const Sample& sample) {
    local_networks_ = sample.local_networks;
    for (std::size_t i = 0; i < places_.size(); ++i)
        if (sample.blocked[i] > 0 && places_[i].incident)
            incidents_.note_blocked(places_[i].incident->id, sample.blocked[i]);
}

void Blocker::enforce(Source& source, const Config& config) {
    const SteadyTime now = std::chrono::steady_clock::now();
    if (now - std::exchange(renewed_, now) > std::chrono::seconds(BLOCK_LEASE_SECONDS))
        for (Place& place : places_)
            lift(place, "the sensor was held up and the rule lapsed");

    Blocks blocks;
    for (const IncidentPtr& incident : incidents_.current()) {
        const std::string objection = objection_to(*incident, config);
        // A rule waits for the event that announces its flood, which comes within a second.
        const bool is_due = objection.empty() && incidents_.announced(incident->id).count > 0;
        Place* place = place_of(incident->id);
        if (place == nullptr && is_due)
            place = place_of(0);
        if (place != nullptr)
            place->incident = incident;
        if (place != nullptr && is_due)
            blocks[place - places_.data()] = incident->filter.pcap;
        else if (place != nullptr)
            lift(*place, objection);
        else if (is_due)
            refuse(*incident,
                   fmt::format("{} floods are blocked already, which is the limit", MAX_BLOCKS));
        else if (objection == not_at_home && incidents_.announced(incident->id).count > 0)
            refuse(*incident, objection);
        if (incident->is_over)
            refusals_.erase(incident->id);
    }
    install(source, blocks, config.block == BLOCKING_DRY_RUN);
    for (Place& place : places_)
        if (place.incident && place.incident->is_over)
            place = {};
}

void Blocker::install(Source& source, const Blocks& blocks, bool is_dry_run) {
    // Compiling is costly, so rules that were refused are not tried again in each second.
    if (failure_.empty() || blocks != refused_ || renewed_ - refused_at_ > retry_interval) {
        failure_.clear();
        try {
            source.block(blocks);
        } catch (const Error& error) {
            refused_ = blocks;
            refused_at_ = renewed_;
            failure_ = error.what();
        }
    }
    for (std::size_t i = 0; i < places_.size(); ++i) {
        Place& place = places_[i];
        if (blocks[i].empty())
            continue;
        if (!failure_.empty()) {
            place.rule.empty() ? refuse(*place.incident, failure_) : lift(place, failure_);
        } else if (place.rule != blocks[i] || place.is_dry_run != is_dry_run) {
            raise("blocked", *place.incident,
                  is_dry_run ? "would be blocked, but this is a dry run"
                  : place.rule.empty() || place.is_dry_run ? "is blocked"
                                                           : "is now blocked by another filter",
                  blocks[i]);
            place.rule = blocks[i];
            place.is_dry_run = is_dry_run;
        }
    }
}

void Blocker::finish(Source& source) {
    source.block({});
    for (Place& place : places_)
        lift(place, "weir is stopping");
}

Blocker::Place* Blocker::place_of(std::uint64_t id) {
    auto* const found = std::ranges::find(
        places_, id, [](const Place& place) { return place.incident ? place.incident->id : 0; });
    return found != places_.end() ? found : nullptr;
}

std::string Blocker::objection_to(const Incident& incident, const Config& config) const {
    if (config.block == BLOCKING_OFF)
        return "`block floods` has been removed";
    if (incident.is_over)
        return "the incident is over";
    if (incident.filter.pcap.empty())
        return "no rule is harmless any more";
    if (!has_current_filter(incident, config))
        return "`trusted` has changed, and the rule must be worked out again";
    return std::string(
        is_at_home(incident.network, home_networks(config, local_networks_)) ? "" : not_at_home);
}

void Blocker::lift(Place& place, const std::string& reason) {
    if (place.rule.empty())
        return;
    const std::uint64_t packets = place.incident->blocked;
    raise("unblocked", *place.incident,
          place.is_dry_run
              ? fmt::format("has ended its dry run, because {}", reason)
              : fmt::format("is no longer blocked, because {} ({})", reason, blocked_text(packets)),
          std::exchange(place.rule, {}));
    refusals_[place.incident->id] = reason;
}

void Blocker::refuse(const Incident& incident, const std::string& reason) {
    if (std::exchange(refusals_[incident.id], reason) != reason)
        raise("unblocked", incident, "is not blocked, because " + reason, "");
}

void Blocker::raise(KnownKind kind, const Incident& incident, const std::string& phrase,
                    const std::string& rule) {
    events_.raise({.time = events_.now(),
                   .kind = kind,
                   .text = fmt::format("{}, {}{}{}", incident.title(), phrase,
                                       rule.empty() ? "" : ": ", rule),
                   .incident_id = incident.id,
                   .blame = {.victims = {incident.network}},
                   .rule = rule});
}

} // namespace weir::sensor
