#pragma once

#include <map>

#include "user/common/token_bucket.hpp"
#include "user/sensor/notify/daily_summary.hpp"
#include "user/sensor/notify/feed_alarms.hpp"

namespace weir::sensor {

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
