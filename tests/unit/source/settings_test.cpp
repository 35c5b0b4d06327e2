#include "user/common/error.hpp"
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

TEST_CASE("a small machine's default memory grows with its CPUs, but one that was set does not") {
    Config config;
    config.list_rows["topn_ip"] = 10;
    config.kernel_memory = 9 << 20;
    config.max_flows = 9375;
    config.least_flows = 2048;
    CHECK(settings_for(config, {128, 64}, 0, 0).max_flows == 9375);
    config.has_kernel_memory = true;
    CHECK_THROWS_AS(settings_for(config, {128, 64}, 0, 0), UsageError);
}
