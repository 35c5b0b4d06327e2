// The rules of a flood's filter, and their text in three languages.
#pragma once

#include <string>

#include "user/detect/prefix.hpp"

namespace weir::detect {

/// The header fields that a rule can test, in the order in which it names them.
enum class Field : std::uint8_t {
    source_port,
    destination_port,
    icmp_type,
    icmp_code,
    length, ///< Of the IP packet.
    tcp_header,
    first_option,
    window,
    sequence,
    ttl,
};

std::uint32_t value_of(Field field, const SampledPacket& packet);

/// A test of one field.
struct Term {
    enum class Test : std::uint8_t { one_of, none_of, between };

    Field field{};
    std::vector<std::uint32_t> values; ///< Sorted. For `between`, the least and the most.
    Test test = Test::one_of;
};

struct Rule {
    /// It gives the TCP flags that the rule tests, or says that the rule is for later fragments.
    Vector vector = Vector::udp;
    std::uint32_t vector_id = 0; ///< As WeightedFlow::vector_id().
    /// The IP protocols that it matches. With none, all but those that other vectors have.
    std::vector<std::uint32_t> protocols;
    std::vector<Term> terms;      ///< At most one for each field, in the order of the fields.
    std::vector<Network> sources; ///< If there are any, it matches only these.
    std::vector<Network> spared;  ///< It never matches these sources.
    /// Those that the flood's packets have. The tcpdump text covers these, and plain frames too.
    std::vector<Framing> framings;
    /// Some of the packets that it was made against. Harm makes its look-alikes from them.
    PacketSample examples;

    [[nodiscard]] bool is_tcp() const { return vector <= Vector::stealth; }
    [[nodiscard]] bool is_udp() const {
        return vector == Vector::udp || vector == Vector::reflection;
    }
    /// Null if it does not test the field.
    [[nodiscard]] const Term* term_on(Field field) const;
    /// The same rule with this term, in place of any other on that field.
    [[nodiscard]] Rule with(Term term) const;
};

/// What all rules against one flood have in common.
struct Scope {
    Network target;
    std::vector<Network> trusted; ///< No rule matches these sources.
};

/// Shortens each prefix to at most that length, and removes those that are then equal.
void widen(std::vector<Network>& networks, unsigned length);

struct TcpFlags {
    unsigned mask, value;
};

/// The flags that make a packet one of a TCP vector's.
TcpFlags flags_of(Vector vector);
/// "syn" or "(syn|ack)", with the prefix before each name.
std::string flag_names(unsigned flags, std::string_view prefix);

/// The protocols that are not Vector::other_ip.
inline const std::vector<std::uint32_t> common_protocols{PROTO_ICMP, PROTO_TCP, PROTO_UDP,
                                                         PROTO_ICMPV6};

/// An expression that matches what any of the rules does. It is empty if there are none.
std::string pcap_text(const Scope& scope, std::span<const Rule> rules);
/// One line for each rule.
std::string nft_text(const Scope& scope, std::span<const Rule> rules);
/// The sources that a result of nft_text() leaves out.
std::vector<Network> spared_in(std::string nft);
/// One line for each route. A rule that Flowspec cannot express is left out.
std::string flowspec_text(const Scope& scope, std::span<const Rule> rules);

} // namespace weir::detect
