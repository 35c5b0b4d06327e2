#include "user/sensor/notify/markup.hpp"

#include <algorithm>
#include <cctype>

namespace weir::sensor {
namespace {

constexpr std::string_view zero_width_space = "\xe2\x80\x8b";

bool is_word_character(char c) {
    const auto byte = static_cast<unsigned char>(c);
    return byte >= 0x80 || std::isalnum(byte) != 0;
}

bool is_comparison(std::string_view word) {
    return word == "<" || word == "<=" || word == ">" || word == ">=";
}

/// Whether every service leaves it alone. A colon may make an emoji, and a dotted name a link.
bool is_inert(std::string_view word) {
    for (std::size_t i = 0; i < word.size(); ++i) {
        const bool is_in_number =
            word[i] == '.' && (i + 1 == word.size() || word[i + 1] == '.' ||
                               std::isdigit(static_cast<unsigned char>(word[i + 1])) != 0);
        if (!is_word_character(word[i]) && !is_in_number &&
            std::string_view(",/%+-='\"()").find(word[i]) == std::string_view::npos)
            return false;
    }
    return true;
}

/// Code alone is not enough. Services look for mentions and for <URL|label> before they read
/// Markdown, so those are broken up too. A backtick is written as printable() writes a bad byte.
std::string code_span(std::string_view word, bool follows_angle) {
    std::string span = "`";
    for (std::size_t i = 0; i < word.size(); ++i) {
        const std::string_view rest = word.substr(i);
        if (word[i] == '`')
            span += "\\x60";
        else if (word[i] == '|' && follows_angle)
            span += "\\x7c";
        else
            span += word[i];
        follows_angle |= word[i] == '<';
        if (word[i] == '<' || rest.starts_with("@everyone") || rest.starts_with("@here") ||
            rest.starts_with("@channel") || rest.starts_with("@all"))
            span += zero_width_space;
    }
    return span + '`';
}

/// The sentence's own punctuation stays outside the span, so that an address can be copied.
std::string markdown_word(std::string_view word, bool follows_angle) {
    const std::size_t begin = word.starts_with('(') ? 1 : 0;
    std::size_t end = word.size();
    const bool ends_in_prefix = word.ends_with("::") && !word.ends_with(":::");
    if (end > begin + 1 && !ends_in_prefix && word.find_last_of(",;:") == end - 1)
        --end;
    if (end > begin + 1 && word[end - 1] == ')')
        --end;
    const std::string_view core = word.substr(begin, end - begin);
    if (is_inert(core) || is_comparison(word))
        return std::string(word);
    return std::string(word.substr(0, begin)) + code_span(core, follows_angle) +
           std::string(word.substr(end));
}

/// weir's own messages quote commands, as in "add `decap vxlan`". Returns the length of such a
/// quotation at the front of `text`, with the punctuation after it; or 0.
std::size_t quoted_command(std::string_view text) {
    const std::size_t close = text.starts_with('`') ? text.find('`', 1) : 0;
    if (close < 2 || close == std::string_view::npos ||
        !std::ranges::all_of(text.substr(1, close - 1), [](char c) {
            return is_word_character(c) ||
                   std::string_view(" _-.=").find(c) != std::string_view::npos;
        }))
        return 0;
    const std::size_t end = std::min(text.find_first_not_of(",;.", close + 1), text.size());
    return end == text.size() || text[end] == ' ' ? end : 0;
}

} // namespace

std::string markdown_line(std::string_view text) {
    std::string line;
    while (!text.empty()) {
        const std::size_t quoted = quoted_command(text);
        const std::string_view word = text.substr(0, quoted > 0 ? quoted : text.find(' '));
        line += quoted > 0 ? std::string(word)
                           : markdown_word(word, line.find('<') != std::string::npos);
        text.remove_prefix(word.size());
        if (!text.empty()) {
            line += ' ';
            text.remove_prefix(1);
        }
    }
    return line;
}

// Mattermost takes "<= 200) or (tcp[13] & (2|16) == 2 and len >" for a link, even in a code block,
// unless it spans two lines. To libpcap a line break is a space.
std::string markdown_filter(std::string filter) {
    for (std::size_t open = filter.find('<'); open != std::string::npos;
         open = filter.find('<', open + 1)) {
        const std::size_t bar = filter.find('|', open);
        if (bar == std::string::npos || filter.find('>', bar) == std::string::npos)
            break;
        const std::size_t space =
            filter.find(" or ", open) < bar ? filter.find(" or ", open) : filter.find(' ', open);
        if (space < bar && filter.find('\n', open) > bar)
            filter[space] = '\n';
    }
    return "```\n" + filter + "\n```";
}

std::string with_slack_entities(std::string_view text) {
    std::string escaped;
    for (const char c : text)
        escaped += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string(1, c);
    return escaped;
}

} // namespace weir::sensor
