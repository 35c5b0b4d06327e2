// Names the hosts that try passwords: they connect, say little, and connect again.
#include <map>
#include <set>

#include <fmt/format.h>

#include "user/detect/detector.hpp"
#include "user/detect/evidence.hpp"

namespace weir::detect {
namespace {

/// FTP, SSH, Telnet, RDP and VNC. Mail and databases get short connections all day.
constexpr std::array<std::uint16_t, 5> login_ports{21, 22, 23, 3389, 5900};

class GuessingDetector final : public Detector {
public:
    void judge(Input& input, Findings& findings) override {
        const std::set<Login> overflowing = find_overflowing(input);
        if (overflowing.empty())
            return;
        // A client that guesses at several servers is one suspect, with the traffic of them all.
        Map<HostKey, Counter> traffic;
        for (const Flow& flow : input.sample.flows)
            if (const Login login = login_of(flow.key); overflowing.contains(login)) {
                traffic.entry(HostKey::source(flow)).second += flow.traffic();
                input.culprits.note_attempt({guessing, Network::of(flow.source())}, flow.key,
                                            input.sample);
            }
        for (const Login& login : overflowing) {
            Finding finding = finding_for(login);
            finding.fresh[0] = traffic.entry(std::get<0>(login)).second;
            add_finding(findings.all, std::move(finding));
        }
    }

private:
    using Login = std::tuple<HostKey, HostKey, std::uint16_t>; ///< Client, server and port.

    /// A leaky bucket, which each short connection fills and which drains at the honest rate.
    struct Burst {
        Second first = 0, latest = 0;
        std::uint64_t short_connections = 0;
        double level = 0;

        [[nodiscard]] double level_at(Second now) const {
            return std::max(level - tuning::honest_login_rate * (now - latest), 0.0);
        }
    };

    static Login login_of(const flow_key& key) {
        return {HostKey::of(key.family, key.src), HostKey::of(key.family, key.dst), key.dport};
    }

    std::set<Login> find_overflowing(const Input& input) {
        const Second now = input.now;
        if (bursts_.size() > tuning::most_login_buckets / 2)
            std::erase_if(bursts_, [&](const auto& entry) {
                return entry.second.level_at(now) < tuning::idle_login_level;
            });
        std::set<Login> overflowing;
        for (const flow_key& key : input.flows.short_connections) {
            const Login login = login_of(key);
            if (std::ranges::count(login_ports, key.dport) == 0 ||
                within(input.sample.config->trusted, std::get<0>(login).address()) ||
                (bursts_.size() >= tuning::most_login_buckets && !bursts_.contains(login)))
                continue;
            Burst& burst = bursts_[login];
            if (burst.level_at(now) == 0)
                burst = {now, now};
            burst = {burst.first, now, burst.short_connections + 1,
                     std::min(burst.level_at(now) + 1, tuning::login_bucket)};
            if (burst.level >= tuning::login_burst)
                overflowing.insert(login);
        }
        return overflowing;
    }

    [[nodiscard]] Finding finding_for(const Login& login) const {
        const auto& [client, server, port] = login;
        const Burst& burst = bursts_.at(login);
        const std::chrono::seconds span(burst.latest - burst.first);
        return {.kind = &guessing,
                .network = Network::of(client.address()),
                .count = burst.short_connections,
                .evidence = fmt::format("{} to port {} of {} in {}",
                                        amount(burst.short_connections, "short connection"), port,
                                        server.address().text(),
                                        rough_duration(span + std::chrono::seconds(1))),
                .protocols = {"tcp"},
                .ports = {port},
                .targets = {server.address().text()},
                .attempts = burst.short_connections,
                .span = span};
    }

    std::map<Login, Burst> bursts_;
};

} // namespace

const AlarmKind guessing{.name = "guessing",
                         .family = "guessing",
                         .title = "guessing from",
                         .budget = &budgets::guessers,
                         .make_detector = make<GuessingDetector>};

} // namespace weir::detect
