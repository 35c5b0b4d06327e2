#include "user/source/kernel/drain.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <span>

namespace weir::source {
namespace {

/// An inherited key is kept while it folds over max_flows / 8: about the room in a window.
constexpr std::uint32_t lasting_share = 8;

/// Adds a class's traffic to each line of the fixed filters that it is in.
void add_fixed_class(unsigned bits, const Counter& traffic, Sample& sample) {
    constexpr std::array casts{FIXED_UNICAST, FIXED_MULTICAST, FIXED_BROADCAST};
    constexpr std::array transports{FIXED_TCP, FIXED_UDP, FIXED_ICMP};
    const unsigned cast = bits >> BITS_CAST_SHIFT & 3;
    const unsigned transport = bits >> BITS_TRANSPORT_SHIFT & 3;
    const FixedFilters& on = sample.config->fixed;

    if (on.sizes)
        sample.fixed.at(FIXED_TINY + (bits >> BITS_SIZE_SHIFT & 3)) += traffic;
    if (on.cast && cast != CAST_UNKNOWN)
        sample.fixed[casts.at(cast)] += traffic;
    if (on.protocols && transport != TRANSPORT_OTHER)
        sample.fixed[transports.at(transport - TRANSPORT_TCP)] += traffic;
    if (transport == TRANSPORT_TCP && (bits & (BIT_FIRST_PORT | BIT_SECOND_PORT)) != 0)
        sample.fixed[(bits & BIT_FIRST_PORT) != 0 ? FIXED_PORT_FIRST : FIXED_PORT_SECOND] +=
            traffic;
    if ((bits & BIT_RANGE) != 0)
        sample.fixed[FIXED_RANGE] += traffic;
}

void drain_counters(const shard& counts, Sample& sample) {
    Counter all{};
    for (std::size_t interface = 0; interface < sample.sources.size(); ++interface) {
        const Counter both = counts.traffic[interface][0] + counts.traffic[interface][1];
        sample.sources[interface].packets += both.packets;
        sample.totals.outbound += counts.traffic[interface][1];
        all += both;
    }
    sample.totals.all += all;
    sample.totals.ip += all - counts.not_ip;
    sample.totals.malformed += counts.malformed;
    add_unread(&sample.unread, &counts.unread);
    sample.totals.l3_bytes += counts.l3_bytes;
    for (unsigned bits = 0; bits < FIXED_CLASSES; ++bits)
        if (counts.fixed[bits].packets != 0)
            add_fixed_class(bits, counts.fixed[bits], sample);
    for (std::size_t command = 0; command < sample.irc.size(); ++command)
        sample.irc[command] += counts.irc[command];
}

void drain_clues(tables* pointers, std::uint32_t generation, Sample& sample) {
    const std::uint64_t limit = pointers->settings.clue_bytes;
    for (const clue_log log : {LOG_OF_ANSWERS, LOG_OF_HELLOS, LOG_OF_OPENINGS}) {
        const std::uint64_t used = pointers->generations[generation].clue_bytes[log];
        const std::uint8_t* bytes = clue_log_at(pointers, generation, log);
        Clues& clues = sample.clues[log];
        // The clue that crosses the limit is there too, but none after it.
        clues.bytes.assign(bytes, bytes + std::min<std::uint64_t>(used, clue_log_size(limit)));
        clues.end = std::min(used, limit);
        clues.is_full = used >= limit;
    }
}

/// Reads what a program may be writing.
template <typename Number>
Number peek(Number& shared) {
    return std::atomic_ref(shared).load(std::memory_order_acquire);
}

} // namespace

std::vector<std::uint32_t> active_shards(TableMemory& memory, std::uint32_t generation) {
    const tables* pointers = memory.pointers();
    std::vector<std::uint32_t> active;
    for (std::uint32_t cpu = 0; cpu < memory.cpus().possible; ++cpu) {
        const std::uint32_t index = shard_index(cpu, generation);
        const std::span interfaces(pointers->shards[index].traffic, pointers->settings.interfaces);
        if (std::ranges::any_of(interfaces, [](auto& interface) {
                return interface[0].packets + interface[1].packets;
            }))
            active.push_back(index);
    }
    return active;
}

void drain_generation(TableMemory& memory, std::uint32_t generation,
                      const std::vector<std::uint32_t>& shards, Sample& sample) {
    tables* pointers = memory.pointers();
    for (const std::uint32_t index : shards)
        drain_counters(pointers->shards[index], sample);
    if (pointers->settings.max_flows != 0)
        drain_flows(memory, generation, shards, sample);
    if (pointers->settings.clue_bytes != 0)
        drain_clues(pointers, generation, sample);

    for (const std::uint32_t index : shards) {
        shard& counts = pointers->shards[index];
        const std::array masks{counts.tables[0].mask, counts.tables[1].mask};
        counts = {};
        counts.tables[0].mask = masks[0];
        counts.tables[1].mask = masks[1];
    }
    struct generation& shared = pointers->generations[generation];
    const bool took_census = shared.counted > 0 || shared.floods.count > 0 || shared.scattered != 0;
    std::memset(&shared, 0, offsetof(struct generation, is_counted));
    if (took_census)
        std::ranges::fill(shared.is_counted, 0);
}

LastingFloods lasting_floods(TableMemory& memory, std::uint32_t generation) {
    tables* pointers = memory.pointers();
    struct generation& shared = pointers->generations[generation];
    LastingFloods lasting{.scattered = peek(shared.failed_searches) > 0};
    const std::uint32_t keys = std::min<std::uint64_t>(peek(shared.floods.count), MAX_FLOODS);
    for (std::uint32_t number = 0; number < keys; ++number) {
        std::uint64_t flows = 0;
        for (std::uint32_t cpu = 0; cpu < memory.cpus().present; ++cpu)
            flows += peek(flood_at(pointers, shard_index(cpu, generation), number)->flows);
        if (number >= shared.inherited || flows > pointers->settings.max_flows / lasting_share)
            lasting.keys.push_back(shared.floods.keys[number]);
    }
    return lasting;
}

void hand_on(const LastingFloods& floods, TableMemory& memory, std::uint32_t generation) {
    struct generation& shared = memory.pointers()->generations[generation];
    std::ranges::copy(floods.keys, shared.floods.keys);
    shared.floods.count = shared.inherited = floods.keys.size();
    shared.scattered = floods.scattered ? 1 : 0;
}

} // namespace weir::source
