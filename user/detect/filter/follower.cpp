#include "user/detect/filter/follower.hpp"

#include "user/detect/kinds.hpp"

namespace weir::detect {

void FilterFollower::follow(Incident& record, const Attack& attack,
                            std::shared_ptr<const Attack> latest, const Sample& sample) {
    latest_ = std::move(latest);
    is_reviewed_ = false;
    const PacketSample& honest = latest_->honest;
    recent_honest_.insert(recent_honest_.begin(), honest.begin(), honest.end());
    recent_honest_.resize(
        std::min(recent_honest_.size(),
                 std::max<std::size_t>(tuning::recent_honest_packets, honest.size())));

    const Time now = sample.steady_end();
    started_ = std::min(started_, now);
    if (now - started_ > tuning::relearning_time)
        before_restart_.unfiltered.clear();
    if (now >= review_due_ || record.filtered_under != sample.config ||
        is_outdated(attack, course())) {
        review(record, attack, sample);
        review_due_ = now + review_interval(record, sample);
    }
    record.filter = mitigation_.filter;
}

bool FilterFollower::announce(Incident& record, const Attack& attack, const Sample& sample) {
    if (latest_) {
        if (!is_reviewed_ || record.filtered_under != sample.config)
            review(record, attack, sample);
        record.filter = mitigation_.filter;
        if (has_offered_harm_ || !was_announced_)
            offered_.clear();
        if (offered_.size() == tuning::most_offers)
            offered_.erase(offered_.begin());
        offered_.push_back(mitigation_);
    }
    was_announced_ = true;
    return std::exchange(has_offered_harm_, false);
}

void FilterFollower::review(Incident& record, const Attack& attack, const Sample& sample) {
    mitigation_ = mitigation_for(attack, *sample.config, course());
    record.filtered_under = sample.config;
    is_reviewed_ = true;
    if (offered_.empty())
        offered_.push_back(mitigation_);
    else if (was_announced_)
        for (const Mitigation& offered : offered_)
            has_offered_harm_ |= have_proved_harmful(offered, attack, course());
}

Duration FilterFollower::review_interval(const Incident& record, const Sample& sample) const {
    const std::int64_t floods =
        std::ranges::count(sample.findings.all, &flood_target, &Finding::kind);
    const std::chrono::seconds for_others(floods / std::int64_t{tuning::floods_reviewed_at_once});
    const Duration longest = mitigation_.filter.unfiltered.empty()
                                 ? tuning::longest_review_interval
                                 : tuning::unfiltered_review_interval;
    return std::min<Duration>((record.latest - record.start) / tuning::review_one_in,
                              longest + for_others);
}

} // namespace weir::detect
