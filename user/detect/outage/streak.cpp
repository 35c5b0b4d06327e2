#include "user/detect/outage/streak.hpp"

namespace weir::detect {
namespace {

using namespace std::chrono_literals;

/// So many clients do not fail together by chance.
constexpr std::size_t several_clients = 3;
/// A server that restarts is back within this time.
constexpr Duration restart_time = 4s;
/// Fewer clients must fail in this many different seconds. A browser's burst of retries is shorter.
constexpr std::size_t insistent_seconds = 6;
/// Or else they must fail this often, over so long a time.
constexpr std::size_t patient_seconds = 3;
constexpr Duration patient_time = 1min;

void note_host(std::set<Address>& hosts, const Address& host) {
    if (hosts.size() < Streak::most_hosts)
        hosts.insert(host);
}

} // namespace

void Streak::add(const services::Observation& failure) {
    first = empty() ? failure.start : std::min(first, failure.start);
    seconds.insert(align_down(failure.start, 1s));
    if (seconds.size() > insistent_seconds)
        seconds.erase(std::next(seconds.begin()));
    note_host(clients, failure.client());
    note_host(servers, failure.service().server);
    (failure.outcome == services::Outcome::refused ? refused : unanswered) += failure.weight;
    has_only_errors &= failure.server_spoke;
    site = failure.site.empty() ? site : failure.site;
}

bool Streak::is_outage(Time now) const {
    if (empty())
        return false;
    // A client whose SYN is ignored goes on trying until the time-out, so its failure lasts that
    // long.
    const Duration span =
        latest() - *seconds.begin() + (unanswered > 0 ? services::answer_timeout - 1s : Duration{});
    if (clients.size() >= several_clients && span >= restart_time && now - first >= restart_time)
        return true;
    return !has_only_errors && (seconds.size() >= insistent_seconds ||
                                (seconds.size() >= patient_seconds && span >= patient_time));
}

} // namespace weir::detect
