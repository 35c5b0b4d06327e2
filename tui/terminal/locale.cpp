#include "tui/terminal/locale.hpp"

#include <clocale>
#include <cstdlib>
#include <filesystem>

#include <langinfo.h>

#include "user/common/text.hpp"

namespace weir::tui {
namespace {

bool asks_for_utf8() {
    for (const char* variable : {"LC_ALL", "LC_CTYPE", "LANG"})
        if (const char* value = std::getenv(variable); value != nullptr && *value != '\0') {
            const std::string name = lower_case(value);
            return name.find("utf-8") != std::string::npos ||
                   name.find("utf8") != std::string::npos;
        }
    return false;
}

bool set_utf8_locale(const char* name) {
    return std::setlocale(LC_CTYPE, name) != nullptr &&
           std::string_view(nl_langinfo(CODESET)) == "UTF-8";
}

/// A system with musl has none of glibc's locales, so the archive carries one in lib/weir. glibc
/// searches its own folder after the one in LOCPATH.
bool set_plain_utf8_locale() {
    std::error_code ignored;
    const auto bin = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
    setenv("LOCPATH", (bin / "../lib/weir/locale").c_str(), 1);
    const bool is_set = set_utf8_locale("C.UTF-8");
    unsetenv("LOCPATH");
    return is_set;
}

} // namespace

void choose_locale() {
    // The user's own locale is often not installed, as when ssh has passed it on from a desktop.
    if (!set_utf8_locale("") && !(asks_for_utf8() && set_plain_utf8_locale()))
        std::setlocale(LC_CTYPE, "C");
}

} // namespace weir::tui
