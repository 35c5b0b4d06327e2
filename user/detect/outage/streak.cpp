#include "user/detect/outage/streak.hpp"

namespace weir::detect {
namespace {

using namespace std::chrono_literals;

/// A sound service fails a few attempts in a hundred, so fewer than this can fail in a row by
/// chance. A resolver's errors are more common, since it passes on those of every broken name.
constexpr std::uint64_t least_failures = 5, least_errors = 10;
/// So many clients do not have faults of their own at the same time.
constexpr std::size_t several_clients = 3;
/// A server that restarts is back within this time.
constexpr Duration restart_time = 4s;
/// Fewer clients must fail in this many different seconds. A browser's burst of retries is shorter.
constexpr std::size_t insistent_seconds = 6;
/// Or else they must fail in this many, over so long a time.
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
    // The first failure may be a stray one from long before. An attempt that is ignored has gone on
    // failing until its time-out.
    const Duration span = seconds.rbegin()->second - std::next(seconds.begin())->second +
                          (unanswered > refused ? services::answer_timeout : Duration{});
    if (clients.size() >= several_clients && span >= restart_time)
        return true;
    return !has_only_errors && (seconds.size() >= insistent_seconds ||
                                (seconds.size() >= patient_seconds && span >= patient_time));
}

} // namespace weir::detect
