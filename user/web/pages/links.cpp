#include "user/web/pages/links.hpp"

namespace weir::web {
namespace {

/// The address that a word is, but for a port or a full stop after it, and how long that is.
std::optional<std::pair<Address, std::size_t>> address_in(std::string_view word) {
    for (const std::size_t length : {word.size(), word.size() - 1, word.find(':')})
        if (const auto address = Address::parse(word.substr(0, length)))
            return std::pair(*address, length);
    return std::nullopt;
}

} // namespace

std::string slot_file(history::Interval slot) {
    return utc_text(slot.start, slot.is_day() ? "day-%F.html" : "hour-%FT%H.html");
}

std::string slot_title(history::Interval slot) {
    return utc_text(slot.start, slot.is_day() ? "%A %F" : "%A %F, %H:00 to %H:59");
}

std::optional<history::Interval> slot_at(const Slots& slots, std::int64_t time) {
    for (const std::int64_t length : {hour_seconds, day_seconds})
        if (const history::Interval slot{length, time - time % length}; slots.contains(slot))
            return slot;
    return std::nullopt;
}

Html time_link(const Slots& slots, std::int64_t time, const char* format) {
    const Html text = html("<time>{}</time>", utc_text(time, format));
    const std::optional<history::Interval> slot = slot_at(slots, time);
    return slot ? html(R"(<a href="{}">{}</a>)", slot_file(*slot), text) : text;
}

std::string host_file(std::size_t number) {
    return fmt::format("hosts-{}.html", number);
}

Html with_host_links(std::string_view text) {
    constexpr std::string_view in_words =
        "0123456789.:abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_";
    Html linked;
    std::size_t done = 0;
    for (std::size_t at = 0, end = 0; (at = text.find_first_of(in_words, end)) != text.npos;) {
        end = std::min(text.find_first_not_of(in_words, at), text.size());
        if (const auto found = address_in(text.substr(at, end - at))) {
            const auto& [host, length] = *found;
            linked += html(R"({}<a href="{}#{}">{}</a>)", text.substr(done, at - done),
                           host_file(host_file_of(host)), host.text(), text.substr(at, length));
            done = at + length;
        }
    }
    return linked += html("{}", text.substr(done));
}

} // namespace weir::web
