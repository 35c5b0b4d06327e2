#include "user/sensor/triggers/senders.hpp"

#include <algorithm>
#include <cstdint>
#include <functional>

#include "bpf/sketch.h"
#include "user/analysis/findings.hpp"

namespace weir::sensor {
namespace {

// A sender is a culprit with one part in so many, and may be forgotten with less than one in so
// many.
constexpr double culprit_share = 10;
constexpr double notable_share = 1000;

constexpr std::size_t most_senders = 4096;
constexpr std::size_t sieve_cells = 16384;

template <typename Visitor>
void for_each_sender(const Sample& sample, bool in_bytes, Visitor visit) {
    for (const Flow& flow : sample.flows)
        visit(flow.key.src, flow.key.family, in_bytes ? flow.tally.bytes : flow.tally.packets);
    for (const host_summary& host : sample.summaries)
        visit(host.address, host.family,
              in_bytes ? host.sent.traffic.bytes : host.sent.traffic.packets);
}

} // namespace

// A flood's made-up sources are too many for the map, so sums by hash sieve them out first.
void Senders::add(const Sample& sample, bool in_bytes) {
    const auto total =
        static_cast<double>(in_bytes ? sample.totals.all.bytes : sample.totals.all.packets);
    total_ += total;
    analysis::add_networks(targets_, sample.findings.besieged);

    std::vector<double> sieve(sieve_cells);
    const auto cell = [&](const __be32* address) -> double& {
        return sieve[mix64(address_hash(address)) % sieve_cells];
    };
    for_each_sender(sample, in_bytes, [&](const __be32* address, unsigned, std::uint64_t amount) {
        cell(address) += static_cast<double>(amount);
    });
    for_each_sender(sample, in_bytes,
                    [&](const __be32* address, unsigned family, std::uint64_t amount) {
                        if (amount > 0 && cell(address) * notable_share >= total)
                            credit(Address::from_bytes(family == FLOW_IPV6 ? 6 : 4, address),
                                   static_cast<double>(amount));
                    });
}

void Senders::add(const Address& host, double amount) {
    total_ += amount;
    credit(host, amount);
}

void Senders::credit(const Address& host, double amount) {
    if (amounts_.size() >= most_senders)
        std::erase_if(amounts_,
                      [this](const auto& entry) { return entry.second * notable_share < total_; });
    amounts_[host] += amount;
}

void Senders::limit_to(const Senders& all) {
    targets_ = all.targets_;
    if (all.total_ == 0)
        return;
    const double overlooked = all.total_ / notable_share;
    for (auto& [host, amount] : amounts_) {
        const auto known = all.amounts_.find(host);
        amount = std::min(amount, overlooked + (known == all.amounts_.end() ? 0 : known->second));
    }
}

std::vector<Address> Senders::culprits() const {
    std::vector<Address> hosts;
    for (const auto& [host, amount] : amounts_)
        if (amount * culprit_share >= total_ && !within(targets_, host))
            hosts.push_back(host);
    std::ranges::stable_sort(hosts, std::greater{},
                             [this](const Address& host) { return amounts_.at(host); });
    return hosts;
}

} // namespace weir::sensor
