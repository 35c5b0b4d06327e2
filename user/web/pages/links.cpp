#include "user/web/pages/links.hpp"

namespace weir::web {
namespace {

/// The address or network that a word begins with, and its length. A port, a full stop or the rest
/// of a path may follow it.
std::optional<std::pair<Network, std::size_t>> network_in(std::string_view word) {
    for (const std::size_t length : {word.size(), word.size() - 1, word.find(':'), word.find('/')})
        if (const auto network = Network::parse(word.substr(0, length)))
            return std::pair(*network, std::min(length, word.size()));
    return std::nullopt;
}

} // namespace

std::string slot_file(Interval slot) {
    return utc_text(slot.start, slot.is_day() ? "day-%F.html" : "hour-%FT%H.html");
}

std::string slot_title(Interval slot) {
    return utc_text(slot.start, slot.is_day() ? "%A %F" : "%A %F, %H:00 to %H:59");
}

Html time_link(const Slots& slots, std::int64_t time, const char* format) {
    const Html text = html("<time>{}</time>", utc_text(time, format));
    for (const std::int64_t length : {hour_seconds, day_seconds})
        if (const Interval slot{length, time - time % length}; slots.contains(slot))
            return html(R"(<a href="{}">{}</a>)", slot_file(slot), text);
    return text;
}

std::string host_file(std::size_t number) {
    return fmt::format("hosts-{}.html", number);
}

Html with_host_links(std::string_view text) {
    constexpr std::string_view in_words =
        "0123456789.:/abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_";
    Html linked;
    std::size_t done = 0;
    for (std::size_t at = 0, end = 0; (at = text.find_first_of(in_words, end)) != text.npos;) {
        end = std::min(text.find_first_not_of(in_words, at), text.size());
        if (const auto found = network_in(text.substr(at, end - at))) {
            const auto& [host, length] = *found;
            linked += html(R"({}<a href="{}#{}">{}</a>)", text.substr(done, at - done),
                           host_file(host_file_of(host.address)), host.short_text(),
                           text.substr(at, length));
            done = at + length;
        }
    }
    return linked += html("{}", text.substr(done));
}

} // namespace weir::web
