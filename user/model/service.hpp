// What a sample says about services. user/services/ works it out from the sample's trace.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "user/model/flow.hpp"
#include "user/model/quality.hpp"

namespace weir {

/// A server and one of its ports.
struct Service {
    Address server;
    std::uint8_t proto = 0;
    std::uint16_t port = 0;

    /// The service that a client's flow goes to.
    static Service of(const flow_key& key) {
        return {Flow{key}.destination(), key.proto, key.dport};
    }

    auto operator<=>(const Service&) const = default;
};

/// One row of the list of services.
struct ServiceQuality {
    Service service;
    std::string site; ///< Empty if names are off, or if these conversations have no name.
    Quality quality;
    /// Set if one client made all of these attempts, and all failed. A report leaves the row out if
    /// that client turns out to be a scanner.
    std::optional<Address> sole_client;
};

/// How often the DNS queries for one name failed in one way.
struct FailedName {
    std::string name;
    std::string cause; ///< "nxdomain", "servfail", "refused" or "unanswered".
    std::uint64_t count = 0;
};

/// The delay and loss of one TCP conversation.
struct ConversationQuality {
    flow_key key{}; ///< From the client to the server.
    Duration rtt{}; ///< Its handshake's whole round trip, or zero if that was not measured.
    std::uint64_t segments = 0, retransmitted = 0, spurious = 0;
};

struct ServiceSample {
    std::vector<ServiceQuality> services; ///< One for each service and site, in no order.
    std::vector<FailedName> failed_names; ///< Empty if names are off. A name may repeat.
    /// The thousand or so that sent the most segments, in no order.
    std::vector<ConversationQuality> conversations;
};

} // namespace weir
