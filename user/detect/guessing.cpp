// Names the hosts and subnets whose logins keep failing.
#include <fmt/format.h>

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
    const tuning::LoginLimit* limit = nullptr;
    Service service; ///< Brief connections are counted for each service. Otherwise this is blank.

    [[nodiscard]] std::uint64_t hash() const {
        return sender.first.hash() + services::ServiceKey{service}.hash();
    }
    bool operator==(const BurstKey&) const = default;
};

class GuessingDetector final : public Detector {
public:
    void judge(Input& input, Findings& findings) override {
        bursts_.set_time(input.sample.steady_end());
        users_.set_time(input.sample.steady_end());
        Map<BurstKey, const Observation*> due;
        Map<HostKey, Counter> traffic; // A client that guesses at several servers is one suspect.
        for (const Observation& seen : input.observations)
            if (const auto key = seen.login.result != Login::Result::none &&
                                         !within(input.sample.config->trusted, seen.client())
                                     ? add(seen, input.now)
                                     : std::nullopt) {
                due.entry(*key).second = &seen;
                traffic.entry(key->sender.first).second += seen.login.traffic;
                input.culprits.note_attempt({guessing, key->sender.network()}, seen.key,
                                            input.sample);
            }
        for (const auto& [key, latest] : due.entries()) {
            Finding finding = finding_for(key.sender, bursts_.entry(key), *latest);
            finding.fresh[0] = traffic.entry(key.sender.first).second;
            add_finding(findings.all, std::move(finding));
        }
    }

private:
    /// Returns the bucket that the login overflows, if any.
    std::optional<BurstKey> add(const Observation& seen, Second now) {
        const HostKey client = HostKey::of(seen.client());
        const bool is_brief = seen.login.result == Login::Result::brief;
        if (seen.login.result ==
            Login::Result::accepted) { // People mistype, and this makes up for it.
            users_.set(client, true);
            for (const auto* limit : {&tuning::wrong_passwords, &tuning::failed_logins})
                for (const Prefix& sender : {Prefix::host(client), Prefix::subnet(client)})
                    if (Burst* burst = bursts_.find({sender, limit}))
                        burst->level = std::max(burst->level - 1, 0.0);
            return std::nullopt;
        }
        // Scripts and health checks make brief connections too, but they do not start TLS with RDP.
        // A host that has logged in before may only have kept an old password.
        const auto* limit = is_brief && !seen.login.has_tried_rdp ? &tuning::brief_connections
                            : seen.login.passwords > 0 && users_.find(client) == nullptr
                                ? &tuning::wrong_passwords
                                : &tuning::failed_logins;
        const BurstKey host{Prefix::host(client), limit, is_brief ? seen.service() : Service{}};
        const BurstKey subnet{Prefix::subnet(client), limit, host.service};
        // A host that makes much of its subnet's failures answers for them alone.
        const Burst own = fill(host, seen, now, true);
        const bool is_shared = own.logins * tuning::several_guessers < bursts_.entry(subnet).logins;
        if (const Burst& all = fill(subnet, seen, now, is_shared);
            is_shared && all.senders.size() >= tuning::several_guessers &&
            all.level >= limit->burst)
            return subnet;
        return own.level >= limit->burst ? std::optional(host) : std::nullopt;
    }

    const Burst& fill(const BurstKey& key, const Observation& seen, Second now, bool counts) {
        const auto [rate, most] = *key.limit;
        // On a busy link one traced login stands for many. It counts for only a few, so that one
        // mistake makes no suspect, and the bucket drains that much more slowly.
        const double weight = std::min<double>(seen.stream_weight, tuning::most_login_weight);
        Burst& burst = bursts_.entry(key);
        burst.level -= rate * (now - burst.latest) * weight / seen.stream_weight;
        if (burst.logins == 0 || (burst.level <= 0 && (counts || now - burst.latest > most / rate)))
            burst = {now};
        const double failures = counts ? std::max<double>(seen.login.passwords, 1) : 0;
        burst.level = std::clamp(burst.level + weight * failures, 0.0, tuning::login_bucket * most);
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

    Memory<BurstKey, Burst> bursts_{tuning::most_login_buckets, std::chrono::hours(24)};
    Memory<HostKey, bool> users_{tuning::most_login_buckets,
                                 std::chrono::hours(24)}; ///< Those who have logged in.
};

} // namespace

const AlarmKind guessing{.name = "guessing",
                         .family = "guessing",
                         .title = "guessing from",
                         .budget = &budgets::guessers,
                         .make_detector = make<GuessingDetector>};

} // namespace weir::detect
