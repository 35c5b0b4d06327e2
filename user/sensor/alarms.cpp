#include "user/sensor/alarms.hpp"

namespace weir::sensor {

Alarms::Alarms(const ProgramPlan& plan, std::string capture_directory,
               incidents::EarlierIncidents earlier, EventQueue& events)
    : mode_(plan.mode), events_(events), programs_(plan, events),
      captures_(mode_, std::move(capture_directory), programs_, events),
      incidents_(std::move(earlier)), triggers_(incidents_, captures_, programs_, events) {}

void Alarms::judge(const SamplePtr& whole, const SamplePtr& kept, bool is_last) {
    const Time end = whole->start + whole->length;
    events_.set_replay_time(end);
    blocker_.count(*whole);
    for (Event& event : incidents_.add(*whole, is_last))
        events_.raise(std::move(event));
    triggers_.add(whole, kept, is_last);
    if (mode_ == RunMode::replay)
        captures_.advance_to(end);
}

void Alarms::finish(bool hurry) {
    triggers_.finish();
    captures_.finish();
    if (hurry)
        programs_.stop();
    else
        programs_.finish();
}

} // namespace weir::sensor
