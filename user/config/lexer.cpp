#include "user/config/lexer.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include "user/common/error.hpp"
#include "user/common/text.hpp"
#include "user/config/encoding.hpp"

namespace weir::config {
namespace {

using namespace std::string_view_literals;

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
    std::string result;
    for (std::size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
        result.append(text.substr(0, at)).append(to);
        text.remove_prefix(at + from.size());
    }
    return result.append(text);
}

void refuse_typographic_quotes(std::string_view text) {
    constexpr std::array quotes{"“"sv, "”"sv, "„"sv, "‘"sv, "’"sv, "«"sv, "»"sv};
    for (const std::string_view quote : quotes)
        if (text.find(quote) != std::string_view::npos)
            throw UsageError(fmt::format(
                "{} is a typographic quote, as word processors make; use a plain \" instead",
                quote));
}

/// Takes a quoted string, with its quotes, from the front of `line`.
std::string_view take_quoted(std::string_view& line) {
    const std::size_t close = line.find('"', 1);
    if (close == std::string_view::npos) {
        refuse_typographic_quotes(line);
        throw UsageError("a quote is not closed; add the missing \"");
    }
    const std::string_view inside = line.substr(1, close - 1);
    line.remove_prefix(close + 1);
    return inside;
}

Word take_word(std::string_view& line) {
    if (line.front() == '"')
        return {std::string(take_quoted(line)), true};

    Word word{std::string(line.substr(0, line.find_first_of(" \t\f\v\"#")))};
    refuse_typographic_quotes(word.text);
    line.remove_prefix(word.text.size());
    if (word.text.ends_with('=') && line.starts_with('"'))
        word.text += take_quoted(line);
    return word;
}

} // namespace

std::string plain_text(std::string_view bytes) {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 7> habits{{
        {"\r\n", "\n"},
        {"\r", "\n"},
        {"\x1a", ""},    // The end-of-file mark of DOS.
        {"\ufeff", ""},  // A byte-order mark; joined files have several.
        {"\u200b", ""},  // A zero-width space.
        {"\u00a0", " "}, // No-break spaces, pasted from a web page.
        {"\u202f", " "},
    }};

    std::string text = decoded(std::string(bytes));
    for (const auto& [habit, plain] : habits)
        text = replaced(text, habit, plain);
    return text;
}

std::vector<Word> split_words(std::string_view line) {
    if (line.size() > max_line_length)
        throw UsageError(
            fmt::format("the line is longer than the limit of {} KiB", max_line_length >> 10));
    std::vector<Word> words;
    for (line = trimmed(line); !line.empty() && line.front() != '#'; line = trimmed(line))
        words.push_back(take_word(line));
    return words;
}

std::vector<std::string> split_command(std::string_view command) {
    std::vector<std::string> words;
    bool in_quotes = false;
    bool in_word = false;
    for (const char letter : command) {
        if (!in_quotes && blanks.find(letter) != std::string_view::npos) {
            in_word = false;
            continue;
        }
        if (!std::exchange(in_word, true))
            words.emplace_back();
        if (letter == '\'')
            in_quotes = !in_quotes;
        else
            words.back() += letter;
    }
    if (in_quotes)
        throw UsageError("a single quote in the command is not closed");
    if (words.empty() || words.front().empty())
        throw UsageError("the command names no program");
    return words;
}

bool is_plain_word(std::string_view text, std::string_view punctuation) {
    return std::ranges::all_of(lower_case(text), [punctuation](char letter) {
        return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') ||
               punctuation.find(letter) != std::string_view::npos;
    });
}

std::string shown(std::string_view text) {
    constexpr std::size_t most = 80;
    const std::size_t url = text.find("://");
    const std::size_t length = url < most ? url + std::string_view("://").size() : most;
    return fmt::format("\"{}{}\"", printable(text.substr(0, length)),
                       text.size() > length ? "..." : "");
}

} // namespace weir::config
