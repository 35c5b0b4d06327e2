#pragma once

#include <map>
#include <vector>

#include "user/common/address.hpp"
#include "user/model/sample.hpp"

namespace weir::sensor {

/// How much each host sent of some traffic, in packets or in bytes. To stay small it forgets the
/// hosts that sent less than about a thousandth.
class Senders {
public:
    void add(const Sample& sample, bool in_bytes);
    void add(const Address& host, double amount);
    /// Traffic that has no sender's address.
    void add_anonymous(double amount) { total_ += amount; }

    /// Lowers each estimate to what the host sent of `all`, a count that includes this traffic.
    void limit_to(const Senders& all);

    /// Those that sent a tenth or more, the worst first. A flood's target only answers.
    [[nodiscard]] std::vector<Address> culprits() const;

private:
    void credit(const Address& host, double amount);

    std::map<Address, double> amounts_;
    std::vector<Network> targets_;
    double total_ = 0;
};

} // namespace weir::sensor
