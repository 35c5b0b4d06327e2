// Any bytes, as a packet of any link type, through the parser and every table.
#include <cstdlib>
#include <vector>

#include "user/attribution/names/names.hpp"
#include "user/config/parse.hpp"
#include "user/source/file/engine.hpp"
#include "user/source/file/link_type.hpp"

namespace {

using namespace weir;
using namespace weir::source;

std::unique_ptr<FileEngine> engine_with_everything_on() {
    Config config =
        config::parse_config("bpf \"set\" \"dns\" \"port 53\"\n"
                             "decap vxlan geneve gre erspan tzsp gtp ipip vxlan:9000\n"
                             "fixed_ipproto\nfixed_size\nfixed_tcp3 80 443\n"
                             "fixed_cast 192.0.2.0/24\nfixed_iprange1 ::/1 8000::/1 a b\n"
                             "topn_irc 1\ntopn_ip 1\ntopn_services 1\nnames\n",
                             "fuzz");
    config.max_flows = 1;
    config.recording.everything = true;
    config.recorder_packets = 64;
    return make_user_engine({}, std::make_shared<const Config>(std::move(config)));
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    static const std::unique_ptr<FileEngine> engine = engine_with_everything_on();
    if (size < 4)
        return 0;

    // Two bytes of link type, and one that says how much was not captured.
    std::vector<std::uint8_t> bytes(data + 3, data + size);
    const auto captured = static_cast<std::uint32_t>(bytes.size());
    const CapturedPacket packet{.data = bytes.data(),
                                .captured = captured,
                                .length = captured + data[2] * data[2],
                                .link_type = load_be16(data)};
    struct packet parsed {};
    if (!is_decodable(
            parse_link(packet.link_type, {packet.data, captured, packet.length}, parsed).link_type))
        return 0; // The engine takes only so many link types.
    engine->count(packet);

    Sample sample{.sources = {{}}};
    engine->collect(sample);
    static attribution::Names names;
    names.learn(sample);
    const SetSample& set = sample.sets.front();
    const bool counted_once = sample.totals.all.packets == 1 &&
                              sample.totals.ip.packets + sample.totals.malformed <= 1 &&
                              set.lines.front() + set.other == sample.totals.all;
    constexpr std::uint32_t longest_ip = 40 + UINT16_MAX; // Which a cut frame may claim.
    if (!counted_once || sample.totals.all.bytes > packet.length + longest_ip ||
        sample.unattributed.bytes != 0)
        std::abort();
    return 0;
}
