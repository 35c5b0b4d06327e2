#include "user/detect/outage/streak.hpp"

namespace weir::detect {
namespace {

using namespace std::chrono_literals;

/// A sound service fails a few attempts in a hundred, so a shorter run of failures may be chance. A
/// resolver's errors are more common, since it passes on those of every broken name.
constexpr std::uint64_t least_failures = 5, least_errors = 10;
/// If this many clients fail together, the fault is unlikely to be theirs.
constexpr std::size_t several_clients = 3;
/// A server that restarts is back within this time.
constexpr Duration restart_time = 4s;
/// With fewer clients, the failures must fall in this many different seconds. A browser's burst of
/// retries is shorter.
constexpr std::size_t insistent_seconds = 6;
/// It is also enough if they fall in this many seconds, and span `patient_time`.
constexpr std::size_t patient_seconds = 5;
constexpr Duration patient_time = 1min;

void note_host(std::set<Address>& hosts, const Address& host) {
    if (hosts.size() < Streak::most_hosts)
        hosts.insert(host);
}

} // namespace

void Streak::add(const services::Observation& failure) {
    seconds.try_emplace(align_down(failure.start, 1s), failure.start);
    if (seconds.size() > insistent_seconds)
        seconds.erase(std::next(seconds.begin(), 2));
    if (clients.size() < 2)
        shared_since = failure.start;
    note_host(clients, failure.client());
    note_host(servers, failure.service().server);
    (failure.outcome == services::Outcome::refused ? refused : unanswered) += failure.weight;
    ++traced;
    has_only_errors &= failure.server_spoke;
    site = failure.site.empty() ? site : failure.site;
}

bool Streak::is_outage() const {
    if (traced < (has_only_errors ? least_errors : least_failures) || seconds.size() < 2)
        return false;
    // An attempt that is ignored has gone on failing until its time-out.
    const Time end =
        seconds.rbegin()->second + (unanswered > refused ? services::answer_timeout : Duration{});
    // The first second and the first client may have had a stray failure long before the others.
    const Time start = std::next(seconds.begin())->second;
    if (clients.size() >= several_clients && end - std::max(start, shared_since) >= restart_time)
        return true;
    return !has_only_errors && (seconds.size() >= insistent_seconds ||
                                (seconds.size() >= patient_seconds && end - start >= patient_time));
}

} // namespace weir::detect
