#include "user/source/kernel/settings.hpp"

#include "tests/unit/catch.hpp"
#include "user/common/text.hpp"

using namespace weir;
using namespace weir::source;

TEST_CASE("the sizes say when many CPUs have cut each one's recorder") {
    Config config;
    config.exports_flows = true;
    config.recording.everything = true;
    config.recording.snaplen = 128;
    const std::uint32_t count = GENERATE(2, 64);
    const Cpus cpus{count, count};
    const settings chosen = settings_for(config, cpus, 0, 0);

    const Sizes sizes = describe_sizes(chosen, config, cpus);
    CHECK(sizes.is_cut == (count == 64));
    CHECK_THAT(sizes.text,
               ContainsSubstring("recorder holds " + grouped(chosen.ring_slots) +
                                 (count == 64 ? " packets (cut from 32,768)" : " packets,")));
}
