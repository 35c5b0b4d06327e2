#include "user/detect/suspects.hpp"

#include <algorithm>
#include <optional>
#include <tuple>

#include "user/analysis/top_n.hpp"

namespace weir::detect {
namespace {

constexpr const SuspectKind& address_scan = suspect_kinds[0];
constexpr const SuspectKind& port_scan = suspect_kinds[1];
constexpr const SuspectKind& flood_target = suspect_kinds[2];

struct Verdict {
    std::uint64_t count;
    HostKey host;
    const SuspectKind* kind;
    Failures failures;
    std::optional<Network> network;

    bool operator<(const Verdict& other) const {
        return std::tie(other.count, host, kind->name) <
               std::tie(count, other.host, other.kind->name);
    }
};

bool is_broadcast_of(const Network& network, const Address& host) {
    constexpr std::uint8_t smallest_with_broadcast = 0xfc; // A /30.
    if (host.is_v6() || !network.contains(host) || network.mask.bytes[3] > smallest_with_broadcast)
        return false;
    for (std::size_t i = 0; i < host.size(); ++i)
        if ((host.bytes[i] | network.mask.bytes[i]) != 0xff)
            return false;
    return true;
}

class Judge {
public:
    Judge(const HostGraph& graph, const ReportRequest& request, const std::vector<Network>& home,
          std::size_t most)
        : graph_(graph), request_(request), limits_(request.suspects), home_(home),
          exact_(graph, limits_), estimated_(graph), verdicts_(most) {}

    std::vector<Verdict> judge_all() {
        const std::vector<Network> flooded = judge_networks();
        for (std::size_t i = 0; i < graph_.hosts(); ++i) {
            const HostFlows host = graph_.host(i);
            if (request_.host && host.key != HostKey::of(*request_.host))
                continue;
            judge_sender(host);
            judge_receiver(host, flooded);
        }
        return verdicts_.finish().entries;
    }

private:
    void judge_sender(const HostFlows& host) {
        const std::uint64_t folded = host.summary != nullptr ? host.summary->sent.attempts : 0;
        if (host.sent.size() + folded < std::min(limits_.ports, limits_.addresses))
            return;
        const Failures made = is_exact(folded) ? exact_.made_by(host) : estimated_.made_by(host);
        const bool by_ports =
            passes(made, port_scan) && (!passes(made, address_scan) || made.ports > made.peers);
        judge(host.key, made, by_ports ? port_scan : address_scan);
    }

    /// A host in a network that is named is not named again.
    void judge_receiver(const HostFlows& host, const std::vector<Network>& flooded) {
        const std::uint64_t folded = host.summary != nullptr ? host.summary->received.attempts : 0;
        if (host.received.size() + folded >= limits_.flood_sources &&
            !within(flooded, host.key.address()))
            judge(host.key, is_exact(folded) ? exact_.made_on(host) : estimated_.made_on(host),
                  flood_target);
    }

    /// Returns those that it names.
    std::vector<Network> judge_networks() {
        std::vector<Network> named;
        for (const Network& network : graph_.store().flood_networks()) {
            if (request_.host && !network.contains(*request_.host))
                continue;
            if (const Failures calls = estimated_.made_on(network);
                passes(calls, flood_target) && !is_mostly_one_host(network, calls)) {
                verdicts_.offer(
                    {calls.peers, HostKey::of(network.address), &flood_target, calls, network});
                named.push_back(network);
            }
        }
        return named;
    }

    /// A victim's busy neighbours can make the network around it look like the narrow side.
    [[nodiscard]] bool is_mostly_one_host(const Network& network, const Failures& calls) const {
        return std::ranges::any_of(graph_.store().summaries.entries(), [&](const auto& summary) {
            return 3 * summary.received.attempts > calls.attempts &&
                   network.contains(SummaryTraits::key(summary).address());
        });
    }

    [[nodiscard]] bool is_exact(std::uint64_t folded_attempts) const {
        return folded_attempts == 0 && !graph_.store().lost_others;
    }

    [[nodiscard]] bool passes(const Failures& failures, const SuspectKind& kind) const {
        return failures.*kind.count >= std::max<std::uint64_t>(limits_.*kind.limit, 1);
    }

    void judge(const HostKey& host, const Failures& failures, const SuspectKind& kind) {
        if (passes(failures, kind) && !is_above_suspicion(host))
            verdicts_.offer({failures.*kind.count, host, &kind, failures});
    }

    /// Besides the trusted, the addresses that stand for many hosts: that of a host which has none
    /// yet, and a network's broadcast.
    [[nodiscard]] bool is_above_suspicion(const HostKey& key) const {
        const Address host = key.address();
        const auto broadcasts = [&](const Network& net) { return is_broadcast_of(net, host); };
        return (key.high | key.low) == 0 || within(request_.trusted, host) ||
               (request_.cast && broadcasts(*request_.cast)) ||
               std::ranges::any_of(home_, broadcasts);
    }

    const HostGraph& graph_;
    const ReportRequest& request_;
    const SuspectLimits& limits_;
    const std::vector<Network>& home_;
    ExactFailures exact_;
    EstimatedFailures estimated_;
    TopN<Verdict> verdicts_;
};

} // namespace

std::vector<Suspect> find_suspects(const HostGraph& graph, const ReportRequest& request,
                                   const std::vector<Network>& home, std::size_t most) {
    std::vector<Suspect> suspects;
    for (const auto& [count, host, kind, failures, network] :
         Judge(graph, request, home, most).judge_all()) {
        const std::string where = network ? network->text() : "";
        suspects.push_back({host.address(), kind->name,
                            (network ? "across " + where + ", " : "") + kind->evidence(failures),
                            count, where});
    }
    return suspects;
}

} // namespace weir::detect
