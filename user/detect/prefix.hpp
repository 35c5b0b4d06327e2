// Addresses and networks in whole words.
#pragma once

#include <algorithm>
#include <bit>

#include "user/analysis/findings.hpp"
#include "user/analysis/keys.hpp"
#include "user/detect/tuning.hpp"

namespace weir::detect {

using namespace analysis; // The detectors use its tables throughout.

struct Prefix {
    HostKey first;
    unsigned length = 0;

    static Prefix of(const HostKey& host, unsigned length) {
        const auto mask = [](unsigned bits) { return bits >= 64 ? ~0ULL : ~(~0ULL >> bits); };
        return {{host.version, host.high & mask(length),
                 length > 64 ? host.low & mask(length - 64) : 0},
                length};
    }
    static Prefix of(const HostKey& host, unsigned ipv4_length, unsigned ipv6_length) {
        return of(host, host.version == 6 ? ipv6_length : ipv4_length);
    }
    static Prefix host(const HostKey& host) { return of(host, 32, 128); }
    /// The smallest network that is usually given out whole, so that one sender may use all of it.
    static Prefix subnet(const HostKey& host) { return of(host, 24, 64); }
    /// The widest network that is taken to belong to one organisation.
    static Prefix region(const HostKey& host) {
        return of(host, tuning::region_ipv4_bits, tuning::region_ipv6_bits);
    }
    /// The smallest that holds both.
    static Prefix around(const HostKey& one, const HostKey& other) {
        const unsigned common = one.high != other.high ? std::countl_zero(one.high ^ other.high)
                                                       : 64 + std::countl_zero(one.low ^ other.low);
        return of(one, std::min(common, host(one).length));
    }

    [[nodiscard]] unsigned host_bits() const { return (first.version == 6 ? 128 : 32) - length; }
    [[nodiscard]] bool contains(const HostKey& key) const { return of(key, length).first == first; }
    [[nodiscard]] bool contains(const Prefix& part) const {
        return part.length >= length && contains(part.first);
    }
    [[nodiscard]] Network network() const { return Network::with_prefix(first.address(), length); }

    auto operator<=>(const Prefix&) const = default;
};

} // namespace weir::detect
