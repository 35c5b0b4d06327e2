#include "user/sensor/notify/feed_alarms.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "user/analysis/warnings.hpp"

namespace weir::sensor {
namespace {

using namespace std::chrono_literals;

/// A mirror should never pause. A host's own link often does, so its silence must last longer.
constexpr Duration silence_of_a_mirror = 10s, silence_of_a_host = 45s;

/// After a recovery, the next fault must last `holdoff_factor` times as long as the last one did,
/// within these bounds. A link that has then been sound for `holdoff_memory` starts afresh.
constexpr int holdoff_factor = 4;
constexpr Duration least_holdoff = 5min, longest_holdoff = 2h, holdoff_memory = 6h;

/// The faults under which attacks go unseen. Tunnels are ordinary traffic on a host's own link.
bool is_blinding(const FeedFault& fault, const Sample& sample) {
    return fault.kind == Fault::silent || fault.kind == Fault::undecoded ||
           (fault.kind == Fault::tunnelled && sample.from_mirror);
}

/// How long a fault must last to be told, the first time.
Duration least_length(const FeedFault& fault, const Sample& sample) {
    if (fault.kind != Fault::silent)
        return {};
    return sample.from_mirror ? silence_of_a_mirror : silence_of_a_host;
}

/// A fault also leaves the samples when its link falls silent or goes down. That is not a recovery,
/// so a recovery needs packets too.
bool has_packets_after(const FeedFault& fault, const Sample& sample) {
    const auto source = std::ranges::find(sample.sources, fault.interface, &SourceCounts::name);
    return (source != sample.sources.end() ? source->packets : sample.totals.all.packets) > 0;
}

} // namespace

std::vector<Notice> FeedAlarms::add(const Sample& sample) {
    std::vector<Notice> notices;
    const auto tell = [&](const std::string& subject, Phase phase, std::string text) {
        notices.push_back(
            {.event = {sample.start + sample.length, KnownKind("feed"), std::move(text)},
             .subject = subject,
             .phase = phase});
    };
    const Time now = sample.steady_end();
    std::set<std::string> present;
    for (const FeedFault& fault : sample.faults) {
        if (!is_blinding(fault, sample))
            continue;
        const std::string subject = fmt::format("feed {} {}", fault.name(), fault.interface);
        present.insert(subject);
        Alarm& alarm = alarms_[subject];
        if (!alarm.fault) {
            const Time began = now - (fault.until - fault.since);
            const bool is_return = began - alarm.last_seen < holdoff_memory;
            alarm = {
                .fault = fault, .first_seen = began, .holdoff = is_return ? alarm.holdoff : 0s};
        }
        alarm.last_seen = now;
        alarm.fault->until = fault.until;
        if (!alarm.is_told &&
            now - alarm.first_seen >= std::max(alarm.holdoff, least_length(fault, sample))) {
            alarm.is_told = true;
            tell(subject, Phase::begins, fault.text);
        }
    }
    for (auto& [subject, alarm] : alarms_) {
        if (!alarm.fault || present.contains(subject) || !has_packets_after(*alarm.fault, sample))
            continue;
        const FeedFault fault = *std::exchange(alarm.fault, std::nullopt);
        if (!alarm.is_told)
            continue;
        alarm.holdoff = std::clamp(holdoff_factor * (alarm.last_seen - alarm.first_seen),
                                   least_holdoff, longest_holdoff);
        const std::string past = analysis::in_the_past(fault.text, fault.since, fault.until);
        tell(subject, Phase::ends,
             "the feed has recovered: " + past.substr(0, past.find_first_of(",;")));
    }
    return notices;
}

} // namespace weir::sensor
