#include "user/analysis/tuples.hpp"

namespace weir::analysis {

namespace {

std::uint64_t saturating_product(std::uint64_t left, std::uint64_t right) {
    std::uint64_t product = 0;
    return __builtin_mul_overflow(left, right, &product) ? UINT64_MAX : product;
}

std::uint64_t excess(std::uint64_t more, std::uint64_t less) {
    return more > less ? more - less : 0;
}

std::string eworm_flags(const SynRow& row) {
    const std::uint64_t control = row.syns + row.fins + row.resets;
    const std::uint64_t packets = row.sent + row.received;
    std::string flags;
    if (saturating_product(excess(row.syns, row.fins), row.resets + row.icmp) > 100'000)
        flags += 'E';
    if (10 * control > 9 * packets)
        flags += 'W';
    else if (2 * control > packets)
        flags += 'w';
    if (row.syns > 20 && row.fins < 5)
        flags += 'O';
    if (row.fins == 0 && row.resets > 5)
        flags += 'R';
    if (row.received == 0)
        flags += 'M';
    return flags;
}

} // namespace

std::uint64_t work_weight(const Profile& profile, std::uint64_t scale) {
    const std::uint64_t control = profile.sent.syn + profile.received.fin + profile.received.rst;
    const std::uint64_t packets = profile.sent.tcp + profile.received.tcp;
    return packets == 0 ? 0 : saturating_product(control, scale) / packets;
}

bool is_worm(const Profile& profile, const WormTest& test) {
    return excess(profile.sent.syn, profile.received.fin) > test.difference;
}

std::uint64_t error_score(const Profile& profile) {
    const received_counts& received = profile.received;
    return profile.sent.pings + 2 * received.unreachable + received.redirects + received.expired;
}

std::uint64_t udp_weight(const Profile& profile) {
    return saturating_product(excess(profile.sent.udp, profile.received.udp), error_score(profile));
}

SynRow syn_row(const Address& host, const Profile& profile) {
    const received_counts& received = profile.received;
    SynRow row{.host = host,
               .syns = profile.sent.syn,
               .synacks = profile.sent.synack,
               .fins = received.fin,
               .resets = received.rst,
               .sent = profile.sent.tcp,
               .received = received.tcp,
               .icmp = received.unreachable + received.redirects + received.expired,
               .work_weight = static_cast<unsigned>(work_weight(profile))};
    row.flags = eworm_flags(row);
    return row;
}

ErrorRow error_row(const Address& host, const Profile& profile) {
    return {.host = host,
            .score = error_score(profile),
            .weight = udp_weight(profile),
            .tcp = profile.sent.tcp,
            .udp = profile.sent.udp,
            .udp_received = profile.received.udp,
            .pings = profile.sent.pings,
            .unreachable = profile.received.unreachable,
            .redirects = profile.received.redirects,
            .expired = profile.received.expired};
}

} // namespace weir::analysis
