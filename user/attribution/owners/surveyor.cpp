#include "user/attribution/owners/surveyor.hpp"

#include "user/common/error.hpp"

namespace weir::attribution {

using std::chrono::steady_clock;

void Surveyor::ask(bool with_sockets) {
    constexpr std::chrono::milliseconds patience(50);
    if (const std::lock_guard lock(mutex_); steady_clock::now() < rested_)
        return;
    if (worker_.offer(with_sockets, 1))
        worker_.wait_until_idle(steady_clock::now() + patience);
}

std::optional<Survey> Surveyor::take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(made_, std::nullopt);
}

void Surveyor::make(bool with_sockets) {
    constexpr int rest_for_work = 50;
    const auto work_so_far = [] {
        timespec time{};
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
        return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
    };
    const Duration before = work_so_far();
    Survey survey{.began = steady_clock::now()};
    try {
        survey.holders = survey_holders();
        if (with_sockets)
            survey.sockets = survey_sockets();
    } catch (const std::exception& error) {
        survey.failure = reason_of(error);
    }
    const std::lock_guard lock(mutex_);
    rested_ = survey.began + rest_for_work * (work_so_far() - before);
    made_ = std::move(survey);
}

} // namespace weir::attribution
