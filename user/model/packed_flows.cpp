#include "user/model/packed_flows.hpp"

#include <algorithm>
#include <cstring>

#include "user/common/machine.hpp"

namespace weir {
namespace {

bool needs_wide(const Flow& flow) {
    return flow.key.family == FLOW_IPV6 || flow.tally.l3_bytes != 0;
}

Flow flow_in(const slot& packed, bool wide) {
    Flow flow = Flow::of(packed, wide);
    flow.tally.seen |= (packed.id & ID_STAMP) << 32;
    return flow;
}

} // namespace

std::optional<slot> slot_of(const Flow& flow) {
    const flow_tally& tally = flow.tally;
    if ((tally.packets | tally.bytes) > INT32_MAX ||
        (tally.syn | tally.fin | tally.rst) > INT16_MAX)
        return std::nullopt;
    slot packed{.id =
                    id_of(&flow.key) | (tally.seen << 8 & ID_SEEN) | (tally.seen >> 32 & ID_STAMP),
                .traffic = tally.packets << 32 | tally.bytes,
                .classes = (tally.syn - tally.synack) * ONE_SYN + tally.synack * ONE_SYNACK +
                           tally.fin * ONE_FIN + tally.rst * ONE_RST,
                .l3_bytes = tally.l3_bytes};
    pack_addresses(&packed, &flow.key, true);
    return packed;
}

std::vector<Flow> PackedFlows::add(std::span<const Flow> flows) {
    const std::size_t wide_flows = std::ranges::count_if(flows, needs_wide);
    reserve_table(wide, wide.size() + wide_flows);
    reserve_table(narrow, narrow.size() + flows.size() - wide_flows);
    std::vector<Flow> others;
    for (const Flow& flow : flows) {
        if (const std::optional<slot> packed = slot_of(flow); !packed)
            others.push_back(flow);
        else if (needs_wide(flow))
            wide.push_back(*packed);
        else
            std::memcpy(narrow.emplace_back().data(), &*packed, sizeof(Narrow));
    }
    return others;
}

void PackedFlows::unpack(std::vector<Flow>& flows, std::size_t first, std::size_t count) const {
    const std::size_t end = first + std::min(count, size() - first);
    reserve_table(flows, flows.size() + end - first);
    for (std::size_t number = first; number < std::min(end, narrow.size()); ++number) {
        slot packed{};
        std::memcpy(&packed, narrow[number].data(), sizeof(Narrow));
        flows.push_back(flow_in(packed, false));
    }
    for (std::size_t number = std::max(first, narrow.size()); number < end; ++number)
        flows.push_back(flow_in(wide[number - narrow.size()], true));
}

} // namespace weir
