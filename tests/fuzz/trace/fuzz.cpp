// Any bytes, as a run of IP packets, through the trace and all that reads it.
#include <cmath>
#include <cstdlib>
#include <span>
#include <vector>

#include "user/config/parse.hpp"
#include "user/detect/pipeline.hpp"
#include "user/source/file/engine.hpp"

namespace {

using namespace weir;

constexpr std::uint16_t raw_ip = 101;

void check(const Sample& sample) {
    for (const auto& [service, site, quality, sole_client] : sample.services.services)
        if (quality.refused + quality.unanswered > quality.connections ||
            quality.retransmitted > quality.segments || !quality.response.is_sound())
            std::abort();
}

} // namespace

// Each packet follows a byte for its delay, on a scale from microseconds to a minute, and its size.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    static const auto config = std::make_shared<const Config>(
        config::parse_config("topn_services 1\nnames\ntruncated\nmax_flows 1000\n", "fuzz"));
    static const std::unique_ptr<source::FileEngine> engine = source::make_user_engine({}, config);
    detect::Conversations conversations;
    detect::Pipeline pipeline;
    Time start(std::chrono::hours(1)), now = start;
    const auto judge = [&](bool is_last) {
        Sample sample{.start = start, .length = now - start, .replayed = true, .sources = {{}}};
        start = now;
        engine->collect(sample);
        conversations.pair(sample);
        pipeline.judge(sample, conversations, is_last);
        check(sample);
    };

    for (std::span rest(data, size); rest.size() > 2 && rest.size() >= 2U + rest[1];) {
        now += std::chrono::microseconds(std::llround(std::exp2(rest[0] / 10.0)));
        if (now - start >= std::chrono::seconds(1))
            judge(false);
        std::vector<std::uint8_t> bytes(rest.begin() + 2, rest.begin() + 2 + rest[1]);
        rest = rest.subspan(2 + bytes.size());
        const auto length = static_cast<std::uint32_t>(bytes.size());
        engine->count({.time = now,
                       .data = bytes.data(),
                       .captured = length,
                       .length = length,
                       .link_type = raw_ip});
    }
    judge(true);
    return 0;
}
