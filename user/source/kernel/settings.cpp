#include "user/source/kernel/settings.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <fstream>
#include <utility>

#include <bpf/libbpf.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "bpf/flow_table.h"
#include "bpf/irc.h"
#include "bpf/trace.h"
#include "bpf/tunnel.h"
#include "user/common/error.hpp"
#include "user/common/text.hpp"

namespace weir::source {
namespace {

/// The verifier refuses a variable offset of 512 MiB or more into a map's value.
constexpr std::uint32_t most_slots = 1U << 22;

/// The census fills at about this many times max_flows, so that chance (five standard deviations)
/// does not fill it before max_flows.
constexpr double census_margin = 1.35;

/// About 25,000 DNS answers a second, and 2000 of the largest ClientHellos.
constexpr std::uint64_t most_clue_bytes = 4 << 20;
/// With names off, the log is this many times smaller. Only the verdicts on scans use the answers
/// then, and a host that gets enough answers to fill the log is excused by its successes anyway.
constexpr std::uint64_t smaller_log_without_names = 8;

/// At this unit the trace takes 31 MiB, and it takes at most an eighth of `kernel_memory`.
constexpr std::uint64_t most_trace_unit = 1024, memory_for_trace_unit = 256 << 10;
/// The smallest budget must still divide into steps; see spend().
constexpr std::uint64_t least_trace_unit = 2 * STEPS_IN_BUDGET;

std::array<__be32, 4> words_of(const Address& address) {
    return std::bit_cast<std::array<__be32, 4>>(address.bytes);
}

route route_between(const Network& from, const Network& to) {
    route result{};
    for (int word = 0; word < 4; ++word) {
        result.addresses[word] =
            address_pair(words_of(from.address).data(), words_of(to.address).data(), word);
        result.mask[word] =
            address_pair(words_of(from.mask).data(), words_of(to.mask).data(), word);
    }
    return result;
}

void choose_fixed_filters(settings& chosen, const Config& config) {
    const FixedFilters& fixed = config.fixed;
    if (fixed.protocols || fixed.sizes || fixed.tcp_ports || fixed.range || fixed.cast)
        chosen.features.fixed |= COUNT_CLASSES;
    if (config.irc)
        chosen.features.fixed |= COUNT_IRC;
    if (fixed.tcp_ports) {
        chosen.features.fixed |= COUNT_TCP_PORTS;
        std::ranges::copy(*fixed.tcp_ports, chosen.tcp_ports);
    }
    if (fixed.range) {
        chosen.features.range_family = fixed.range->first.address.version;
        chosen.range[0] = route_between(fixed.range->first, fixed.range->second);
        chosen.range[1] = route_between(fixed.range->second, fixed.range->first);
    }
    if (fixed.cast && !fixed.cast->address.is_v6()) {
        chosen.broadcast[0] = words_of(fixed.cast->address)[0];
        chosen.broadcast[1] = chosen.broadcast[0] | ~words_of(fixed.cast->mask)[0];
    }
}

flag_effect effect_of(unsigned flags) {
    const auto has = [&](tcp_flag flag) { return (flags & flag) != 0; };
    const auto effect = [](__u64 seen, __u64 classes) { return flag_effect{seen << 8, classes}; };
    if (!has(FLAG_PRESENT))
        return {};
    if (has(FLAG_SYN))
        return has(FLAG_ACK) ? effect(SEEN_SYNACK, ONE_SYNACK) : effect(SEEN_SYN, ONE_SYN);
    if (has(FLAG_RST))
        return effect(SEEN_RST, has(FLAG_FIN) ? ONE_FIN : ONE_RST);
    return effect(has(FLAG_ACK) ? SEEN_ACK : SEEN_STEALTH, has(FLAG_FIN) ? ONE_FIN : 0);
}

void choose_reach(settings& chosen, const Config& config, std::uint32_t filter_reach) {
    constexpr std::uint32_t least_copy = 32;
    constexpr std::uint32_t typical_headers = 96;
    constexpr std::uint32_t before_payload = 160;
    constexpr std::uint32_t before_transport = ETH_HLEN + TAG_BYTES_IN_REACH + 40;
    const bool reads_payload = (chosen.features.fixed & COUNT_IRC) != 0;
    const std::uint32_t wanted =
        std::max({filter_reach, chosen.features.snaplen, config.learns_names() ? before_payload : 0,
                  config.needs_trace() ? before_transport + TRACED_BYTES : 0,
                  reads_payload ? before_payload + IRC_PAYLOAD : typical_headers});
    chosen.deep_reach =
        std::min<std::uint32_t>(std::max<std::uint32_t>(wanted, PARSE_DEPTH) + FRAME_TAG_BYTES_MASK,
                                FRAME_REACH_MAX) +
        TUNNEL_ROOM;
    chosen.reach = chosen.features.decapsulates != 0 ? chosen.deep_reach : wanted;
    const std::uint32_t block_reach = config.block != BLOCKING_OFF ? BLOCK_REACH : 0;
    if (!config.sets.empty() || !config.selector.empty() || config.recording.enabled() ||
        block_reach != 0)
        chosen.fast_reach =
            std::max({filter_reach, chosen.features.snaplen, block_reach, least_copy});
}

std::uint64_t fixed_bytes_for_each_cpu(std::size_t counter_slots) {
    return sizeof(frame) + GENERATIONS * (sizeof(shard) + (counter_slots + 4) * sizeof(counter));
}

/// A small machine's default is meant for a few CPUs, but a container may see those of a large
/// host.
std::uint64_t memory_limit(const Config& config, Cpus cpus, std::size_t counter_slots) {
    constexpr std::uint64_t for_all_cpus = 4 << 20, for_small_tables = 1 << 20;
    const std::uint64_t needed = for_all_cpus + cpus.present * for_small_tables +
                                 cpus.possible * fixed_bytes_for_each_cpu(counter_slots);
    return config.has_kernel_memory
               ? config.kernel_memory
               : std::max(config.kernel_memory, std::min(needed, full_kernel_memory));
}

/// Lowers max_flows if the log and overflow maps would leave too little for each CPU's tables.
std::uint32_t affordable_flows(const Config& config, Cpus cpus, std::uint64_t memory) {
    constexpr std::uint64_t for_each_flow = 512;
    constexpr std::uint64_t least_for_each_cpu = 768 << 10;
    const std::uint64_t for_cpus = std::max(memory / 5 * 2, cpus.present * least_for_each_cpu);
    return std::clamp<std::uint64_t>((memory - std::min(memory, for_cpus)) / for_each_flow,
                                     std::min(config.least_flows, config.max_flows),
                                     config.max_flows);
}

void choose_flow_tables(settings& chosen, std::uint32_t max_flows, Cpus cpus) {
    const std::uint32_t slots =
        std::clamp<std::uint32_t>(std::bit_ceil(max_flows), LEAST_SLOTS, most_slots);
    const bool all_wide = chosen.features.l3_bytes != 0; // See needs_wide_slot().
    chosen.slots[0] = all_wide ? LEAST_SLOTS : slots;
    chosen.slots[1] = std::max<std::uint32_t>(slots / (all_wide ? 2 : 4), LEAST_SLOTS);
    // The log and the overflow map together must hold every flow that comes before a late census,
    // even in wide slots. Each CPU's two tables may also leave a chunk nearly empty.
    const std::uint32_t logged = max_flows - max_flows / 5;
    chosen.log_chunks = logged / (CHUNK_SIZE / slot_size(true)) + 2 * cpus.present;
    chosen.max_flows = max_flows;
    const double odds = std::min(CENSUS_SIZE / (census_margin * max_flows), 1.0);
    chosen.census_odds = static_cast<std::uint32_t>(odds * UINT32_MAX);
    chosen.flood_samples = FLOOD_SAMPLES;
    chosen.host_buckets = 256;
    chosen.sightings = 16384;
    for (unsigned flags = 0; flags <= ALL_FLAGS; ++flags)
        chosen.by_flags[flags] = effect_of(flags);
}

std::uint64_t shard_bytes(const settings& chosen) {
    if (chosen.slots[0] == 0)
        return 0;
    return chosen.slots[0] * slot_size(false) + chosen.slots[1] * slot_size(true) +
           (chosen.flood_samples != 0 ? MAX_FLOODS * flood_size(chosen.flood_samples) : 0) +
           chosen.sightings * sizeof(std::uint64_t) +
           chosen.host_buckets * (sizeof(host_bucket) + WAYS * sizeof(host_summary));
}

std::uint64_t trace_bytes(const settings& chosen) {
    return GENERATIONS * sizeof(trace_state) +
           chosen.trace_unit * (sizeof(trace_record) * LOG_UNITS * GENERATIONS +
                                sizeof(stamp_chunk) * STAMP_CHUNK_UNITS);
}

bool halve(std::uint32_t& size, std::uint32_t least) {
    if (size <= least)
        return false;
    size /= 2;
    return true;
}

bool halve_flow_tables(settings& chosen) {
    const std::array halved{halve(chosen.slots[0], LEAST_SLOTS),
                            halve(chosen.slots[1], LEAST_SLOTS), halve(chosen.flood_samples, 128),
                            halve(chosen.sightings, 512), halve(chosen.host_buckets, 8)};
    return std::ranges::find(halved, true) != halved.end();
}

/// The last resort. The overflow map alone still has room for max_flows flows.
bool shrink_log_or_drop_census(settings& chosen) {
    if (halve(chosen.log_chunks, 1))
        return true;
    chosen.census_odds = 0;
    return std::exchange(chosen.flood_samples, 0) != 0;
}

/// Halves the larger of each CPU's ring and flow tables until all fits. Smaller flow tables are
/// slower, not less exact.
void fit_memory(settings& chosen, Cpus cpus, std::size_t counter_slots, std::uint64_t limit) {
    for (;;) {
        const std::uint64_t flows = GENERATIONS * shard_bytes(chosen);
        const std::uint64_t ring =
            std::uint64_t{chosen.ring_slots} * record_size(chosen.features.snaplen);
        const std::uint64_t total =
            overflow_bytes(chosen, cpus.present) +
            GENERATIONS * (sizeof(generation) + chosen.log_chunks * sizeof(chunk) +
                           chosen.features.clue_logs * chosen.clue_bytes) +
            trace_bytes(chosen) + cpus.possible * fixed_bytes_for_each_cpu(counter_slots) +
            cpus.present * (flows + sizeof(ring_head) + ring);
        if (total <= limit)
            return;
        if (!(ring > flows && halve(chosen.ring_slots, 64)) && !halve_flow_tables(chosen) &&
            !halve(chosen.ring_slots, 64) && !shrink_log_or_drop_census(chosen))
            throw UsageError(fmt::format("this configuration needs {} MiB of kernel memory on {} "
                                         "CPUs; raise kernel_memory or lower max_flows",
                                         (total >> 20) + 1, cpus.possible));
    }
}

} // namespace

Cpus this_machines_cpus() {
    const int possible = libbpf_num_possible_cpus();
    if (possible < 0)
        throw SystemError("cannot read /sys/devices/system/cpu/possible", -possible);
    std::ifstream list("/sys/devices/system/cpu/present"); // Such as "0-3,8-11".
    int highest = possible - 1;
    for (int cpu = 0; list >> cpu; list.ignore())
        highest = std::min(cpu, possible - 1);
    return {static_cast<std::uint32_t>(possible), static_cast<std::uint32_t>(highest + 1)};
}

filters::Rules rules_of(const Config& config) {
    filters::Rules rules{.selector = config.selector, .marks = config.recording.marks};
    for (const FilterSet& set : config.sets) {
        std::vector<std::string>& expressions = rules.sets.emplace_back();
        for (const FilterLine& line : set.lines)
            expressions.push_back(line.expression);
    }
    return rules;
}

settings settings_for(const Config& config, Cpus cpus, std::uint32_t filter_reach,
                      std::size_t counter_slots) {
    settings chosen{.features = {.selects = config.selector.empty() ? 0U : 1U,
                                 .decapsulates = config.decapsulates() ? 1U : 0U,
                                 .interfaces = 1,
                                 .l3_bytes = config.exports_ip_bytes ? 1U : 0U},
                    .tunnels = config.decap,
                    .truncated = config.truncated ? 1U : 0U};
    for (std::size_t word = 0; word < std::size(chosen.seed); ++word)
        chosen.seed[word] = mix64(word + 1) | 1;
    if (config.recording.enabled()) {
        chosen.ring_slots = std::bit_ceil(config.recorder_packets);
        chosen.features.snaplen = std::min<std::uint32_t>(config.recording.snaplen, 0xffff);
        chosen.features.record_all = config.recording.everything ? 1 : 0;
    }
    chosen.features.has_last_stage =
        config.selector.empty() && config.recording.marks.empty() ? 0 : 1;
    if (config.learns_names() || config.lists_suspects()) {
        chosen.features.clue_logs = config.learns_names() ? CLUE_LOGS : 1;
        chosen.clue_bytes = std::min(std::bit_floor(config.kernel_memory / 64), most_clue_bytes) /
                            (config.learns_names() ? 1 : smaller_log_without_names);
    }
    if (config.needs_trace())
        chosen.trace_unit = std::clamp(std::bit_floor(config.kernel_memory / memory_for_trace_unit),
                                       least_trace_unit, most_trace_unit);
    choose_fixed_filters(chosen, config);
    choose_reach(chosen, config, filter_reach);
    const std::uint64_t memory = memory_limit(config, cpus, counter_slots);
    if (config.needs_flows())
        choose_flow_tables(chosen, affordable_flows(config, cpus, memory), cpus);
    fit_memory(chosen, cpus, counter_slots, memory);
    chosen.block_mask = chosen.ring_slots != 0 ? block_slots(chosen.ring_slots) - 1 : 0;
    return chosen;
}

Sizes describe_sizes(const settings& chosen, const Config& config, Cpus cpus) {
    Config unlimited = config;
    unlimited.kernel_memory = UINT64_MAX;
    const settings wanted = settings_for(unlimited, cpus, 0, 0);
    bool is_cut = false;
    const auto size = [&](std::uint32_t got, std::uint32_t asked, std::string_view unit) {
        is_cut |= got < asked;
        return fmt::format("{} {}{}", grouped(got), unit,
                           got < asked ? fmt::format(" (cut from {})", grouped(asked)) : "");
    };

    std::vector<std::string> parts;
    if (chosen.ring_slots != 0)
        parts.push_back("each recorder holds " +
                        size(chosen.ring_slots, wanted.ring_slots, "packets"));
    if (chosen.max_flows != 0) {
        parts.push_back("each flow table has " + size(chosen.slots[0] + chosen.slots[1],
                                                      wanted.slots[0] + wanted.slots[1],
                                                      "entries"));
        parts.push_back("a second is exact up to " +
                        size(chosen.max_flows, wanted.max_flows, "flows"));
    }
    if (parts.empty())
        return {};
    return {fmt::format("sizes for {} CPU{}: {}{}", cpus.present, cpus.present == 1 ? "" : "s",
                        fmt::join(parts, ", "),
                        is_cut ? "; raise kernel_memory for the full sizes" : ""),
            is_cut};
}

std::uint32_t overflow_capacity(const settings& chosen, std::uint32_t cpus) {
    return chosen.max_flows + 1 + cpus;
}

std::uint64_t overflow_bytes(const settings& chosen, std::uint32_t cpus) {
    constexpr std::uint64_t element =
        192; // The kernel's size class for a key, a tally and a header.
    constexpr std::uint64_t hash_bucket = 16;
    const std::uint32_t entries = overflow_capacity(chosen, cpus);
    return GENERATIONS * std::bit_ceil(entries) * hash_bucket + entries * element;
}

} // namespace weir::source
