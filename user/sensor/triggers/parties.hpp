#pragma once

#include <map>
#include <vector>

#include "user/common/address.hpp"
#include "user/model/sample.hpp"

namespace weir::sensor {

/// How much each host sent and received of some traffic, in packets or in bytes. To stay small it
/// forgets the hosts that have less than about a thousandth.
class Parties {
public:
    void add(const Sample& sample, bool in_bytes);
    void add(const Flow& flow, double amount);
    /// Traffic that has no addresses.
    void add_anonymous(double amount) { total_ += amount; }

    /// Lowers each estimate to what the host has of `all`, a count that includes this traffic.
    void limit_to(const Parties& all);

    /// A culprit sent a tenth or more, unless it only answers a flood. A victim received as much,
    /// and more than it sent; if no one host did, the victims are the floods' targets.
    [[nodiscard]] Blame blame() const;

private:
    using Amounts = std::map<Address, double>;

    void add(Amounts& amounts, const Sample& sample, bool in_bytes, bool sent);
    void credit(Amounts& amounts, const Address& host, double amount) const;
    [[nodiscard]] std::vector<Network> leaders(const Amounts& amounts) const;

    Amounts sent_, received_;
    std::vector<Network> targets_;
    double total_ = 0;
};

} // namespace weir::sensor
