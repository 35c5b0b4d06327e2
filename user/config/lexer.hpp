// From the bytes of a file to the words of its lines.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace weir::config {

inline constexpr std::size_t max_file_size = 8 << 20;
inline constexpr std::size_t max_line_length = 64 << 10;

struct Word {
    std::string text; ///< Without its quotes. `key="a b"` is the one bare word `key=a b`.
    bool quoted = false;
};

/// Undoes what editors do to text: byte-order marks, encodings, line endings, invisible spaces.
/// Throws UsageError for what is no text.
std::string plain_text(std::string_view bytes);

/// The words of a line, up to any comment. Throws UsageError.
std::vector<Word> split_words(std::string_view line);

/// A program and its arguments: words, which single quotes may group. Throws UsageError.
std::vector<std::string> split_command(std::string_view command);

/// Whether `text` has only ASCII letters, digits and `punctuation`.
bool is_plain_word(std::string_view text, std::string_view punctuation);

/// A user's word for a message: in quotes, harmless and short. A URL may be a secret, and is cut.
std::string shown(std::string_view text);

} // namespace weir::config
