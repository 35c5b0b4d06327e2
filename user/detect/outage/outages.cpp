// Names the services that used to answer and have stopped. If the fault lies on the clients' side,
// it names the one host or network that is cut off, and not each service that it cannot reach.
#include <map>

#include <fmt/format.h>

#include "user/common/services.hpp"
#include "user/detect/detector.hpp"
#include "user/detect/evidence.hpp"
#include "user/detect/outage/streak.hpp"

namespace weir::detect {
namespace {

using namespace std::chrono_literals;
using services::Observation;

/// A site may have two addresses that fail together. Failures at a third point to the path.
constexpr std::size_t several_servers = 3;
/// As many as the finding of a scan names.
constexpr std::size_t most_named_servers = 10;
/// An outside service is worth a notice if this many home hosts miss it.
constexpr std::ptrdiff_t many_home_hosts = 3;
/// A service must answer again for this long, so that one that flaps has a single incident.
constexpr Duration recovery_time = 5s;
/// Failures that lie farther apart than this may have had good times between them.
constexpr Duration longest_gap = 2min;
/// If nobody calls a service for this long, its outage ends without a recovery.
constexpr Duration longest_silence = 15min;
/// A firewall may turn strangers away while the service is well. So a stranger's failure counts
/// only if the service has had 20 recent successes, and at its usual rate would have had 5 more.
constexpr double missing_successes = 5, least_past_successes = 20;
/// A broken uplink gives a streak to each service that is called. The rest wait for room.
constexpr std::size_t most_streaks = 4096;

/// What an outage is about: a service, or else the path from a host or from all home hosts.
struct Scope {
    enum class Kind : std::uint8_t { uplink, path_out, path_home, service };

    Kind kind = Kind::service;
    Service service; ///< For a path, `server` is the client, and for the uplink this is blank.

    [[nodiscard]] std::uint64_t hash() const {
        return services::ServiceKey{service}.hash() + static_cast<unsigned>(kind);
    }
    auto operator<=>(const Scope&) const = default;
};

struct Watch {
    Streak streak;
    bool has_news = false;
    /// Set while it has an incident. It keeps the subject and the totals.
    std::optional<Finding> told;
    std::optional<Time> answers_since;
    Time latest_failure;
};

/// "port 443", or with a site "port 443 (shop.example)".
std::string port_text(const Service& service, const std::string& site) {
    return fmt::format("{}port {}{}", service.proto == PROTO_UDP ? "DNS at " : "", service.port,
                       site.empty() ? "" : " (" + site + ")");
}

std::string failure_evidence(const Scope& scope, const Streak& streak) {
    const std::string attempts =
        amount(streak.attempts(), scope.service.proto == PROTO_UDP ? "lookup" : "attempt");
    const auto hosts = [](const std::set<Address>& all, std::string_view noun) {
        return amount(all.size(), noun) + (all.size() >= Streak::most_hosts ? " or more" : "");
    };
    if (scope.kind != Scope::Kind::service)
        return fmt::format("{} cut off from {} that answered before; {} got no answer",
                           scope.kind == Scope::Kind::uplink
                               ? hosts(streak.clients, "host") + " are"
                               : "this host is",
                           hosts(streak.servers, "server"), attempts);
    const char* verb = streak.has_only_errors               ? "failed"
                       : streak.refused > streak.unanswered ? "refused"
                                                            : "ignored";
    return fmt::format("{} has {} {} from {} since it last answered",
                       port_text(scope.service, streak.site), verb, attempts,
                       hosts(streak.clients, "client"));
}

std::string recovery_evidence(const Scope& scope) {
    return scope.kind == Scope::Kind::service ? port_text(scope.service, "") + " answers again"
                                              : "its attempts succeed again";
}

class OutageDetector final : public Detector {
public:
    void resume(const Incident& incident) override {
        if (incident.kind == &outage)
            resumed_.push_back(incident);
    }

    void judge(Input& input, Findings& findings) override {
        if (!input.sample.config->measures_services() ||
            (input.observations.empty() && watches_.empty() && resumed_.empty()))
            return;
        now_ = input.sample.steady_end();
        home_ = home_networks(*input.sample.config, input.sample.local_networks);
        for (const Finding& earlier : std::exchange(resumed_, {}))
            watches_[scope_of(earlier)] = {.told = earlier, .latest_failure = now_};
        std::erase_if(watches_, [&](const auto& each) {
            const Watch& watch = each.second;
            return now_ - watch.latest_failure >= (watch.told ? longest_silence : longest_gap);
        });
        path_successes_.set_time(now_);
        for (const Observation& seen : input.observations)
            if (seen.has_succeeded())
                for_each_path(seen, [&](const Scope& path) {
                    Time& last = path_successes_.entry(path);
                    last = std::max(last, seen.start);
                });
        for (auto& [scope, watch] : watches_)
            follow_successes(scope, watch, input);
        for (const Observation& seen : input.observations)
            if (seen.has_failed() && is_telling(seen, input))
                add_failure(seen, input);
        // Paths come first in this order, so the verdict on a service can rest on theirs.
        for (auto each = watches_.begin(); each != watches_.end();)
            each = give_verdict(each->first, each->second, findings.outages) ? std::next(each)
                                                                             : watches_.erase(each);
    }

private:
    [[nodiscard]] Scope scope_of(const Finding& finding) const {
        const Address& host = finding.network.address;
        if (finding.port != 0)
            return {.service = {host, finding.proto, finding.port}};
        if (!finding.network.is_host())
            return {Scope::Kind::uplink};
        const bool to_home = std::ranges::any_of(finding.targets, [&](const std::string& server) {
            return within(home_, Address::parse(server).value_or(Address{}));
        });
        return {to_home ? Scope::Kind::path_home : Scope::Kind::path_out, {host}};
    }

    void for_each_path(const Observation& seen, const auto& visit) const {
        const bool to_home = within(home_, seen.service().server);
        visit(Scope{to_home ? Scope::Kind::path_home : Scope::Kind::path_out, {seen.client()}});
        if (!to_home && within(home_, seen.client()))
            visit(Scope{Scope::Kind::uplink});
    }

    Time last_success(const Scope& scope, Input& input) {
        if (scope.kind != Scope::Kind::service) {
            const Time* last = path_successes_.find(scope);
            return last != nullptr ? *last : Time();
        }
        const services::KnownService* known = input.services.find(scope.service);
        return known != nullptr ? known->last_success : Time();
    }

    void follow_successes(const Scope& scope, Watch& watch, Input& input) {
        const Time success = last_success(scope, input);
        if (success == Time() || (!watch.streak.empty() && success < watch.streak.first()))
            return;
        watch.streak = {};
        watch.answers_since = watch.answers_since.value_or(now_);
    }

    /// Whether a failure says anything about its service.
    bool is_telling(const Observation& seen, Input& input) {
        const Service service = seen.service();
        const services::KnownService* known = input.services.find(service);
        if (known == nullptr) // An outage that was resumed, or is very long, has no past.
            return watches_.contains({.service = service}) && !input.attacks.explain(seen);
        if (input.services.has_client(service, seen.client()))
            return true;
        if (input.attacks.explain(seen))
            return false;
        const Duration silence = now_ - known->last_success;
        const bool was_busy = known->recent_attempts >= least_past_successes &&
                              known->usual_rate() * to_seconds(silence) >= missing_successes;
        return within(home_, seen.client()) ||
               (was_busy && (silence < longest_gap || watches_.contains({.service = service})));
    }

    void add_failure(const Observation& seen, Input& input) {
        const auto add_to = [&](const Scope& scope) {
            if (seen.start <= last_success(scope, input) ||
                (watches_.size() >= most_streaks && !watches_.contains(scope)))
                return;
            Watch& watch = watches_[scope];
            watch.streak.add(seen);
            watch.has_news = true;
            watch.latest_failure = now_;
        };
        if (seen.outcome != services::Outcome::refused) // A refusal has found its way back.
            for_each_path(seen, add_to);
        add_to({.service = seen.service()});
    }

    [[nodiscard]] bool is_broken(const Scope& path) const {
        const auto found = watches_.find(path);
        if (found == watches_.end())
            return false;
        const Streak& streak = found->second.streak;
        return found->second.told ||
               (streak.servers.size() >= several_servers &&
                (path.kind != Scope::Kind::uplink || streak.clients.size() > 1));
    }

    /// Whether a wider fault explains the streak.
    [[nodiscard]] bool is_explained(const Scope& scope, const Streak& streak) const {
        if (scope.kind == Scope::Kind::uplink || scope.kind == Scope::Kind::path_home)
            return false;
        const bool to_home =
            scope.kind == Scope::Kind::service && within(home_, scope.service.server);
        return std::ranges::all_of(streak.clients, [&](const Address& client) {
            return (!to_home && within(home_, client) && is_broken({Scope::Kind::uplink})) ||
                   (scope.kind == Scope::Kind::service &&
                    is_broken(
                        {to_home ? Scope::Kind::path_home : Scope::Kind::path_out, {client}}));
        });
    }

    /// Returns whether the watch is still needed.
    bool give_verdict(const Scope& scope, Watch& watch, std::vector<Finding>& findings) const {
        const Streak& streak = watch.streak;
        if (std::exchange(watch.has_news, false)) {
            if (!watch.told && is_explained(scope, streak))
                return false;
            if (streak.is_outage() && (scope.kind == Scope::Kind::service || is_broken(scope)))
                watch.answers_since.reset();
            else if (!watch.told || watch.answers_since)
                return true;
            watch.told = finding_for(scope, watch);
            findings.push_back(*watch.told);
        } else if (watch.told && watch.answers_since && streak.empty() &&
                   now_ - *watch.answers_since >= recovery_time) {
            findings.push_back(*watch.told);
            findings.back().has_recovered = true;
            findings.back().evidence = recovery_evidence(scope);
            return false;
        }
        return watch.told || !streak.empty();
    }

    /// The first home network that has one of these hosts. `home_` may have changed meanwhile.
    [[nodiscard]] Network network_of(const std::set<Address>& hosts) const {
        for (const Network& network : home_)
            if (std::ranges::any_of(hosts, std::bind_front(&Network::contains, network)))
                return network;
        return Network::of(*hosts.begin());
    }

    [[nodiscard]] Finding finding_for(const Scope& scope, const Watch& watch) const {
        const Streak& streak = watch.streak;
        const auto is_home = [&](const Address& host) { return within(home_, host); };
        Network subject = Network::of(scope.service.server);
        if (watch.told)
            subject = watch.told->network;
        else if (scope.kind == Scope::Kind::uplink)
            subject = network_of(streak.clients);
        const bool is_news = is_home(subject.address) ||
                             std::ranges::count_if(streak.clients, is_home) >= many_home_hosts;
        Finding finding{.kind = &outage,
                        .network = subject,
                        .count = streak.attempts(),
                        .evidence = failure_evidence(scope, streak),
                        .proto = scope.service.proto,
                        .port = scope.service.port,
                        .span = now_ - 1s - align_down(streak.first(), 1s),
                        .budget = is_news ? &budgets::outages : &budgets::distant_outages};
        if (scope.kind == Scope::Kind::service) {
            finding.protocols = {protocol_name(finding.proto)};
            finding.ports = {finding.port};
        } else {
            for (const Address& server : streak.servers)
                if (finding.targets.size() < most_named_servers)
                    finding.targets.push_back(server.text());
        }
        return finding;
    }

    std::map<Scope, Watch> watches_;
    std::vector<Finding> resumed_; ///< They wait for the first sample, which says what is home.
    /// When the latest attempt that succeeded along each path was begun.
    analysis::Memory<Scope, Time> path_successes_{1 << 14, longest_silence};
    std::vector<Network> home_;
    Time now_;
};

} // namespace

const AlarmKind outage{.name = "outage",
                       .family = "outages",
                       .title = "outage at",
                       .role = AlarmKind::Role::victim,
                       .budget = &budgets::outages,
                       .make_detector = make<OutageDetector>,
                       .is_suspect = false,
                       .opening_event = "outage",
                       .idle_timeout = longest_silence,
                       .longest_timeout = longest_silence};

} // namespace weir::detect
