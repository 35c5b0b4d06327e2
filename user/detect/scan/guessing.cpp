#include "user/detect/scan/guessing.hpp"

#include <set>

#include <fmt/format.h>

#include "user/detect/evidence.hpp"

namespace weir::detect {
namespace {

/// FTP, SSH, Telnet, RDP and VNC. Mail and databases get short connections all day.
constexpr std::array<std::uint16_t, 5> login_ports{21, 22, 23, 3389, 5900};

/// Health checks and scripts stay under this many connections a second, but for short bursts.
constexpr double honest_rate = 0.4, longest_burst = 100;
constexpr std::size_t most_bursts = 4096;

} // namespace

double Guessing::Burst::level_at(Second now) const {
    return std::max(level - honest_rate * (now - latest), 0.0);
}

void Guessing::judge(const Config& config, Second now, std::span<const flow_key> visits,
                     Findings& findings) {
    if (bursts_.size() > most_bursts / 2)
        std::erase_if(bursts_, [&](const auto& entry) { return entry.second.level_at(now) < 2; });
    std::set<decltype(bursts_)::key_type> guilty;
    for (const flow_key& key : visits) {
        if (std::ranges::count(login_ports, key.dport) == 0)
            continue;
        const std::tuple who(HostKey::of(key.family, key.src), HostKey::of(key.family, key.dst),
                             key.dport);
        if (within(config.trusted, std::get<0>(who).address()) ||
            (bursts_.size() >= most_bursts && !bursts_.contains(who)))
            continue;
        Burst& burst = bursts_[who];
        if (burst.level_at(now) == 0)
            burst = {now, now};
        // The cap lets an honest login after the guessing pass unremarked.
        burst = {burst.first, now, burst.visits + 1,
                 std::min(burst.level_at(now) + 1, 1.2 * longest_burst)};
        if (burst.level >= longest_burst)
            guilty.insert(who);
    }
    for (const auto& who : guilty) {
        const auto& [client, server, port] = who;
        const Burst& burst = bursts_.at(who);
        findings.offences.push_back(
            {Prefix::host(client).network(),
             std::string(guessing.name),
             burst.visits,
             fmt::format("{} to port {} of {} in {}", amount(burst.visits, "short connection"),
                         port, server.address().text(),
                         rough_duration(std::chrono::seconds(now - burst.first + 1))),
             {"tcp"},
             {port},
             {server.address().text()},
             burst.visits,
             std::chrono::seconds(now - burst.first)});
    }
}

} // namespace weir::detect
