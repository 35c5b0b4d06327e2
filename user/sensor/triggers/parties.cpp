#include "user/sensor/triggers/parties.hpp"

#include <algorithm>
#include <functional>

#include "bpf/sketch.h"
#include "user/analysis/findings.hpp"

namespace weir::sensor {
namespace {

// A host is named if it has a tenth of the traffic, and may be forgotten with under a thousandth.
constexpr double named_share = 10;
constexpr double notable_share = 1000;

constexpr std::size_t most_parties = 4096;
constexpr std::size_t sieve_cells = 16384;

double size_in(const Counter& traffic, bool in_bytes) {
    return static_cast<double>(in_bytes ? traffic.bytes : traffic.packets);
}

double amount_at(const std::map<Address, double>& amounts, const Address& host) {
    const auto known = amounts.find(host);
    return known == amounts.end() ? 0 : known->second;
}

} // namespace

void Parties::add(const Sample& sample, bool in_bytes) {
    total_ += size_in(sample.totals.all, in_bytes);
    analysis::add_networks(targets_, sample.findings.under_attack);
    add(sent_, sample, in_bytes, true);
    add(received_, sample, in_bytes, false);
}

// A flood's forged sources are too many for the map. So a first pass sums the traffic by the hash
// of the address, and the second skips each host whose sum is too small to matter.
void Parties::add(Amounts& amounts, const Sample& sample, bool in_bytes, bool sent) {
    const auto for_each_host = [&](auto visit) {
        for (const Flow& flow : sample.flows)
            visit(sent ? flow.key.src : flow.key.dst, flow.key.family,
                  size_in(flow.traffic(), in_bytes));
        for (const host_summary& host : sample.summaries)
            visit(host.address, host.family,
                  size_in(sent ? host.sent.traffic : host.received.traffic, in_bytes));
    };
    std::vector<double> sieve(sieve_cells);
    const auto cell = [&](const __be32* address) -> double& {
        return sieve[mix64(address_hash(address)) % sieve_cells];
    };
    const double total = size_in(sample.totals.all, in_bytes);
    for_each_host([&](const __be32* address, unsigned, double amount) { cell(address) += amount; });
    for_each_host([&](const __be32* address, unsigned family, double amount) {
        if (amount > 0 && cell(address) * notable_share >= total)
            credit(amounts, Address::from_bytes(family == FLOW_IPV6 ? 6 : 4, address), amount);
    });
}

void Parties::add(const Flow& flow, double amount) {
    total_ += amount;
    credit(sent_, flow.source(), amount);
    credit(received_, flow.destination(), amount);
}

void Parties::credit(Amounts& amounts, const Address& host, double amount) const {
    if (amounts.size() >= most_parties)
        std::erase_if(amounts,
                      [this](const auto& entry) { return entry.second * notable_share < total_; });
    amounts[host] += amount;
}

void Parties::limit_to(const Parties& all) {
    targets_ = all.targets_;
    if (all.total_ == 0)
        return;
    const double overlooked = all.total_ / notable_share;
    for (const auto side : {&Parties::sent_, &Parties::received_})
        for (auto& [host, amount] : this->*side)
            amount = std::min(amount, overlooked + amount_at(all.*side, host));
}

std::vector<Network> Parties::leaders(const Amounts& amounts) const {
    std::vector<Network> hosts;
    for (const auto& [host, amount] : amounts)
        if (amount * named_share >= total_)
            hosts.push_back(Network::of(host));
    std::ranges::stable_sort(hosts, std::greater{},
                             [&](const Network& host) { return amounts.at(host.address); });
    return hosts;
}

Blame Parties::blame() const {
    Blame blame{leaders(sent_), leaders(received_)};
    std::erase_if(blame.culprits,
                  [&](const Network& host) { return within(targets_, host.address); });
    std::erase_if(blame.victims, [&](const Network& host) {
        return received_.at(host.address) <= amount_at(sent_, host.address) &&
               !within(targets_, host.address);
    });
    if (blame.victims.empty())
        blame.victims = targets_;
    return blame;
}

} // namespace weir::sensor
