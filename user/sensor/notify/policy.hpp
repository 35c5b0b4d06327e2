#pragma once

#include <map>
#include <optional>

#include "user/common/entry_of.hpp"
#include "user/common/token_bucket.hpp"
#include "user/model/sample.hpp"
#include "user/sensor/notify/notice.hpp"

namespace weir::sensor {

/// Sums up the background incidents, such as sweeps from outside, that get no notices of their own.
class DailySummary {
public:
    /// `now` is by the steady clock.
    void add(const Incident& incident, Time now);
    /// An incident that was added has gone on, and may be the largest by now.
    void update(const Incident& incident);
    /// There were more than were added, since some got no incident.
    void note_omission() { is_partial_ = true; }

    /// The text of the notice, a day after the first incident in it. With `is_last`, at once.
    std::optional<std::string> take(Time now, bool is_last);

private:
    struct Tally {
        std::string_view noun; ///< That of its Budget.
        std::uint64_t incidents = 0;
        std::map<std::uint16_t, std::uint64_t> by_port;
        Network busiest;
        std::uint64_t most_attempts = 0;

        [[nodiscard]] std::string text() const;
    };

    Tally& tally_for(const Incident& incident) {
        return entry_of(tallies_, &Tally::noun, incident.budget->summary_noun);
    }

    std::vector<Tally> tallies_;
    std::optional<Time> due_;
    Time since_;
    bool is_partial_ = false;
};

/// Makes a notice when a fault of the feed leaves the sensor blind, and one when it sees again. A
/// fault that keeps returning, as silence does on a quiet link, must last longer each time.
class FeedAlarms {
public:
    std::vector<Notice> add(const Sample& sample);

private:
    struct Alarm {
        std::optional<FeedFault> fault; ///< While it lasts.
        bool is_told = false;
        Time first_seen, last_seen; ///< By the steady clock.
        Duration holdoff{};         ///< How long the next return must last to be told.
    };

    std::map<std::string, Alarm> alarms_; ///< By the notices' subject.
};

/// Decides what in the samples is worth a notice, within limits that keep a chat room readable.
class NoticePolicy {
public:
    std::vector<Notice> add(const Sample& sample);
    /// The summaries that are still pending when the sensor stops.
    std::vector<Notice> finish();

    /// The notices that the limits have left out, since the start.
    [[nodiscard]] std::uint64_t omitted() const { return omitted_; }

private:
    /// What has been done about an incident or a trigger that has not ended.
    enum class Status : std::uint8_t { omitted, summed, told };

    void add_incident_event(Event event);
    void add_other_event(Event event);
    void follow_summed(const IncidentPtr& incident);
    void add_summaries(bool is_last);
    bool admit(const Incident& incident);
    bool admit(TokenBucket& bucket);
    void tell(Event event, std::string subject);

    Time now_, date_; ///< By the steady clock, and by the calendar.
    bool has_receivers_ = false;
    std::vector<Notice> notices_;

    std::map<const Budget*, TokenBucket> for_incidents_;
    std::map<std::string, TokenBucket> for_others_; ///< By trigger, or by the kind of fault.
    std::map<std::string, Status> open_;            ///< By subject.
    Omissions omissions_;
    std::uint64_t omitted_ = 0;
    DailySummary summary_;
    FeedAlarms feed_;
};

} // namespace weir::sensor
