#include <fstream>
#include <regex>
#include <set>

#include "tests/unit/catch.hpp"
#include "user/config/draft.hpp"
#include "user/lists/metrics.hpp"

// Error messages send users to weir.conf(5) for both.
TEST_CASE("every directive and metric is in the man page") {
    std::string text;
    REQUIRE(std::getline(std::ifstream(WEIR_CONF_MAN_PAGE), text, '\0'));
    // In roff, \fB changes the font and \- is a hyphen.
    text = std::regex_replace(text, std::regex(R"(\\f[BIR])"), " ");
    std::erase(text, '\\');
    const std::regex word(R"([\w-]+(\.\w+)?)");
    const std::set<std::string> words(std::sregex_token_iterator(text.begin(), text.end(), word),
                                      {});

    std::vector<std::string> names = weir::config::keywords();
    for (const weir::lists::Metric& metric : weir::lists::metrics())
        if (!metric.rule.name.empty())
            names.emplace_back(metric.rule.name);
    REQUIRE(names.size() > 45);
    for (const std::string& name : names) {
        CAPTURE(name);
        CHECK(words.contains(name));
    }
}
