// What can be wrong with a service, judged from its figures alone. So a second, a period and a sum
// of a month are all judged by the same rules.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "user/model/list.hpp"
#include "user/model/quality.hpp"

namespace weir {

/// The names of all troubles, in the order in which a row gives them.
std::vector<std::string> trouble_names();
/// The names of those that the figures show.
std::vector<std::string> troubles_of(const Quality& quality);

/// One sentence, as in "shop.example:443 takes 3.0 s to answer; the network takes 12 ms". It is
/// empty for a name that only a later release knows. A service over UDP is a DNS server.
std::string explain(std::string_view trouble, std::string_view service, std::uint8_t proto,
                    const Quality& quality);

/// Services in trouble come first, by how many connections suffer and how badly. The others follow
/// by their connections and then their segments.
Rank rank_of(const Quality& quality);

/// The figures in a row of the list `services`.
Quality quality_of(const Row& service);

/// "shop.example:443", or without a site "192.0.2.80:443" or "[2001:db8::80]:443". A site's name
/// comes from packets, so the label must be escaped as any such text is.
std::string service_label(const Address& server, std::uint16_t port, std::string_view site);
std::string service_label(const Row& service);

/// "0.25 ms", "1.2 ms", "12 ms", "3.0 s", "45 s"
std::string delay_text(double milliseconds);
/// The median as such a text, or "-" if nothing was measured.
std::string delay_text(const Delays& delays);

/// "0%", "0.4%", "15%". The first decimal matters for loss.
std::string ratio_text(double share);

/// The figures that tell the causes apart, as a table shows them. One that is unknown is "-".
struct QualityTexts {
    explicit QualityTexts(const Quality& quality);

    std::string failed, network, server, server_p95, loss;
};

} // namespace weir
