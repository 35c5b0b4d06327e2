// Writes printable text so that a chat service shows it as it is. The same Markdown must do for
// Slack, Mattermost, Discord and Google Chat, because a URL does not always tell which it is.
#pragma once

#include <string>
#include <string_view>

namespace weir::sensor {

/// Puts into a code span each word that could become an emoji, a link, a mention or emphasis.
std::string markdown_line(std::string_view text);

/// A code block from which a tcpdump expression can be copied.
std::string markdown_filter(std::string filter);

/// Slack reads &, < and > as its own syntax, even in code, unless they are entities.
std::string with_slack_entities(std::string_view text);

} // namespace weir::sensor
