// Keeps an incident's filter up to date while its flood goes on.
#pragma once

#include "user/detect/filter/filter.hpp"
#include "user/model/sample.hpp"

namespace weir::detect {

/// In both functions, `attack` is the sum of the flood's seconds so far.
class FilterFollower {
public:
    /// The record may be one that the sensor's last run left open.
    explicit FilterFollower(const Incident& record)
        : before_restart_(record.filter), was_announced_(record.id != 0) {}

    /// Takes the flood's latest second, and sets the record's filter.
    void follow(Incident& record, const Attack& attack, std::shared_ptr<const Attack> latest,
                const Sample& sample);

    /// Brings the filter fully up to date, since an event is about to offer it. Returns true if
    /// that event withdraws the filters that earlier ones offered.
    bool announce(Incident& record, const Attack& attack, const Sample& sample);

    /// Whether a filter that an event has offered has since proved harmful.
    [[nodiscard]] bool has_offered_harm() const { return has_offered_harm_; }

private:
    [[nodiscard]] Course course() const {
        return {latest_.get(), recent_honest_, &mitigation_, &before_restart_};
    }
    /// Works out the filter anew, and checks that the rules offered so far are still harmless.
    void review(Incident& record, const Attack& attack, const Sample& sample);
    [[nodiscard]] Duration review_interval(const Incident& record, const Sample& sample) const;

    std::shared_ptr<const Attack> latest_;
    PacketSample recent_honest_; ///< The latest first.
    FloodFilter before_restart_;
    Time started_ = Time::max(); ///< When this run first saw the flood, by the steady clock.

    Mitigation mitigation_;
    bool is_reviewed_ = false; ///< Whether `mitigation_` includes the latest second.
    Time review_due_;          ///< By the steady clock.

    bool was_announced_;
    /// The filters that events have offered and not withdrawn, which an operator may have applied.
    /// After a restart they are taken to be the first one that is worked out again.
    std::vector<Mitigation> offered_;
    bool has_offered_harm_ = false;
};

} // namespace weir::detect
