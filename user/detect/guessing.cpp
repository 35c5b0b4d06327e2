// Names the hosts and subnets whose logins keep failing.
#include <fmt/format.h>

#include "user/common/services.hpp"
#include "user/detect/detector.hpp"
#include "user/detect/evidence.hpp"

namespace weir::detect {
namespace {

using services::Login;
using services::Observation;

/// A leaky bucket, which each failure fills and which drains at a pace that honest clients keep.
struct Burst {
    Second first = 0, latest = 0;
    double level = 0;
    std::uint64_t logins = 0;
    std::set<Address> senders, servers; ///< The first few.
};

struct BurstKey {
    Prefix sender;
    /// Brief connections are counted for each service. This is blank for the logins that were seen
    /// to fail, which count together.
    Service service;

    [[nodiscard]] std::uint64_t hash() const {
        return sender.first.hash() + sender.length + services::ServiceKey{service}.hash();
    }
    bool operator==(const BurstKey&) const = default;
};

/// Scripts make brief connections to FTP, SSH and Telnet too, but none uses a remote desktop.
tuning::LoginLimit limit_for(const Observation& seen) {
    const bool may_be_script =
        seen.login.result == Login::Result::brief && seen.key.dport < FIRST_CLIENT_PORT;
    return may_be_script ? tuning::brief_connections : tuning::failed_logins;
}

class GuessingDetector final : public Detector {
public:
    void judge(Input& input, Findings& findings) override {
        bursts_.set_time(input.sample.steady_end());
        Map<BurstKey, std::pair<const Observation*, Counter>> due;
        for (const Observation& seen : input.observations) {
            if (seen.login.result == Login::Result::none ||
                within(input.sample.config->trusted, seen.client()))
                continue;
            const HostKey client = HostKey::of(seen.client());
            const Service service =
                seen.login.result == Login::Result::brief ? seen.service() : Service{};
            const BurstKey host{Prefix::host(client), service},
                subnet{Prefix::subnet(client), service};
            if (seen.login.result == Login::Result::accepted) {
                for (const BurstKey& key : {host, subnet})
                    if (Burst* burst = bursts_.find(key))
                        burst->level = std::max(burst->level - tuning::failures_per_login, 0.0);
                continue;
            }
            // A host that makes much of its subnet's failures answers for them alone.
            const Burst own = add(host, seen, input.now, true);
            const bool is_shared =
                own.logins * tuning::several_guessers < bursts_.entry(subnet).logins;
            const Burst& shared = add(subnet, seen, input.now, is_shared);
            const bool is_subnets = is_shared &&
                                    shared.senders.size() >= tuning::several_guessers &&
                                    shared.level >= limit_for(seen).burst;
            if (is_subnets || own.level >= limit_for(seen).burst) {
                auto& [key, latest] = due.entry(is_subnets ? subnet : host);
                latest = {&seen, latest.second + seen.login.traffic};
                input.culprits.note_attempt({guessing, key.sender.network()}, seen.key,
                                            input.sample);
            }
        }
        // A client that guesses at several servers is one suspect, with the traffic of them all.
        Map<HostKey, Counter> traffic;
        for (const auto& [key, latest] : due.entries())
            traffic.entry(key.sender.first).second += latest.second;
        for (const auto& [key, latest] : due.entries()) {
            Finding finding = finding_for(key.sender, bursts_.entry(key), *latest.first);
            finding.fresh[0] = traffic.entry(key.sender.first).second;
            add_finding(findings.all, std::move(finding));
        }
    }

private:
    const Burst& add(const BurstKey& key, const Observation& seen, Second now, bool fills) {
        const auto [rate, most] = limit_for(seen);
        // On a busy link one traced login stands for many. It counts for only a few, so that one
        // mistake makes no suspect, and the bucket drains that much more slowly.
        const double weight = std::min<double>(seen.stream_weight, tuning::most_login_weight);
        Burst& burst = bursts_.entry(key);
        burst.level -= rate * (now - burst.latest) * weight / seen.stream_weight;
        if (burst.level <= 0 && (fills || now - burst.latest > most / rate))
            burst = {now};
        const double failures = std::max(tuning::failures_per_password * seen.login.passwords, 1.0);
        burst.level = std::clamp(burst.level + (fills ? weight * failures : 0), 0.0,
                                 tuning::login_bucket * most);
        burst.latest = now;
        burst.logins += seen.stream_weight;
        for (const auto& [hosts, host] :
             {std::pair(&burst.senders, seen.client()), {&burst.servers, seen.service().server}})
            if (hosts->size() < tuning::most_login_hosts)
                hosts->insert(host);
        return burst;
    }

    static Finding finding_for(const Prefix& sender, const Burst& burst,
                               const Observation& latest) {
        const std::chrono::seconds span(burst.latest - burst.first);
        Finding finding{.kind = &guessing,
                        .network = sender.network(),
                        .count = burst.logins,
                        .protocols = {"tcp"},
                        .ports = {latest.key.dport},
                        .attempts = burst.logins,
                        .span = span};
        for (const Address& server : burst.servers)
            finding.targets.push_back(server.text());
        finding.evidence = fmt::format(
            "{}{} port {} of {}{} in {}",
            amount(burst.logins,
                   latest.login.result == Login::Result::brief ? "short connection"
                                                               : "failed login",
                   latest.stream_weight == 1),
            latest.login.result == Login::Result::brief ? " to" : " at", latest.key.dport,
            latest.service().server.text(), burst.servers.size() > 1 ? " and other servers" : "",
            rough_duration(span + std::chrono::seconds(1)));
        if (sender.host_bits() > 0)
            finding.evidence += "; hosts of " + finding.network.text() + " take turns";
        return finding;
    }

    Memory<BurstKey, Burst> bursts_{tuning::most_login_buckets, std::chrono::hours(1)};
};

} // namespace

const AlarmKind guessing{.name = "guessing",
                         .family = "guessing",
                         .title = "guessing from",
                         .budget = &budgets::guessers,
                         .make_detector = make<GuessingDetector>};

} // namespace weir::detect
