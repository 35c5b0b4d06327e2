#include <fstream>
#include <regex>
#include <set>

#include "tests/unit/catch.hpp"
#include "user/config/draft.hpp"

TEST_CASE("every directive is in the manual and in the man page") {
    const std::string page =
        GENERATE(as<std::string>{}, "docs/reference/configuration.md", "packaging/man/weir.conf.5");
    std::string text;
    REQUIRE(std::getline(std::ifstream(WEIR_SOURCE_DIR "/" + page), text, '\0'));
    // In roff, \fB changes the font and \- is a hyphen.
    text = std::regex_replace(text, std::regex(R"(\\f[BIR])"), " ");
    std::erase(text, '\\');
    const std::regex word(R"([\w-]+)");
    const std::set<std::string> words(std::sregex_token_iterator(text.begin(), text.end(), word),
                                      {});

    const std::vector<std::string> keywords = weir::config::keywords();
    REQUIRE(keywords.size() > 35);
    for (const std::string& keyword : keywords) {
        CAPTURE(page, keyword);
        CHECK(words.contains(keyword));
    }
}
