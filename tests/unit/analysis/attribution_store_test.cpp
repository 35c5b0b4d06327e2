#include <map>

#include "tests/unit/analysis/samples.hpp"
#include "tests/unit/catch.hpp"

using namespace weir;
using namespace weir::test;

namespace {

/// A thousand flows, of which the first hundred go on from second to second.
Sample busy_second(const ConfigPtr& config, int second, int sites) {
    Sample sample = sample_at(config, second);
    for (int site = 0; site < sites; ++site)
        sample.attributions.sites.push_back(
            std::to_string(site + (sites > 7 ? second * sites : 0)));
    for (std::uint32_t i = 0; i < 1000; ++i) {
        const std::uint32_t client = i < 100 ? i : second * 1000 + i;
        add_flow(sample, PROTO_UDP, {client, 40000}, {1U << 30, 443}, {3, 100 + i});
        const Flow& flow = sample.flows.back();
        sample.attributions.flows.push_back({flow.key, flow.traffic(), {0, 1 + i % sites}});
    }
    return sample;
}

} // namespace

TEST_CASE("sites keep all their bytes when a window has no room for their flows") {
    const ConfigPtr config = config_with_lists();
    analysis::Window whole, small, of_thinned;
    for (int second = 0; second < 20; ++second) {
        Sample sample = busy_second(config, second, 7);
        whole.add(sample);
        small.add(sample, 1500);
        REQUIRE(small.attributions().size() <= 1500);
        sample.attributions = analysis::thinned(sample.attributions, 10 + 40 * second);
        of_thinned.add(sample);
    }
    const auto sites_of = [](const analysis::Window& window) {
        std::vector<std::vector<Value>> rows;
        const Report report = lists::report_of(window);
        for (const Row& row : report.rows("sites"))
            rows.push_back(row.values);
        return rows;
    };
    REQUIRE(sites_of(whole).size() == 7);
    CHECK((sites_of(small) == sites_of(whole)));
    CHECK((sites_of(of_thinned) == sites_of(whole)));
}

TEST_CASE("a flood of new names takes bounded memory") {
    analysis::Window window;
    for (int second = 0; second < 20; ++second) {
        window.add(busy_second(config_with_lists(), second, 1000), 1500);
        REQUIRE(window.attributions().sites().size() <= 1500);
        REQUIRE(window.attributions().size() <= 1500);
    }
}
