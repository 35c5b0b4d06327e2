#include "tui/widgets/text.hpp"

#include <algorithm>
#include <bit>
#include <cwchar>

namespace weir::tui {
namespace {

bool is_plain_ascii(const std::string& text) {
    return std::all_of(text.begin(), text.end(), [](char c) { return c >= ' ' && c <= '~'; });
}

void append_shaped(Glyphs& glyphs, const Span& span) {
    if (is_plain_ascii(span.text)) {
        for (const char c : span.text)
            glyphs.push_back({static_cast<char32_t>(c), span.role});
        return;
    }
    for (const char32_t point : from_utf8(printable(span.text))) {
        const int columns = wcwidth(static_cast<wchar_t>(point));
        if (columns != 0)
            glyphs.push_back({point, span.role});
        if (columns == 2)
            glyphs.push_back({0, span.role});
    }
}

char ascii_for_dots(unsigned dots) {
    const bool upper = (dots & 0x1b) != 0;
    const bool lower = (dots & 0xe4) != 0;
    if (upper && lower)
        return std::popcount(dots) > 5 ? '#' : ':';
    return upper ? '\'' : '.';
}

} // namespace

Text& operator+=(Text& text, const Text& more) {
    text.insert(text.end(), more.begin(), more.end());
    return text;
}

std::string plain(const Text& text) {
    std::string joined;
    for (const Span& span : text)
        joined += span.text;
    return joined;
}

Glyphs shape(const Text& text) {
    Glyphs glyphs;
    for (const Span& span : text)
        append_shaped(glyphs, span);
    return glyphs;
}

int width_of(const Text& text) {
    return static_cast<int>(shape(text).size());
}

Glyphs elide(Glyphs glyphs, int width, Elide where) {
    if (std::ssize(glyphs) <= width)
        return glyphs;
    if (width <= 0)
        return {};
    // The end of an address, with its port, tells more than the start.
    const int head = where == Elide::end ? width - 1 : (width - 1) * 2 / 5;
    glyphs.erase(glyphs.begin() + head + 1, glyphs.end() - (width - 1 - head));
    glyphs[head].point = U'…';
    return glyphs;
}

std::string shortened(const std::string& text, int width) {
    std::u32string kept;
    for (const Glyph& glyph : elide(shape({{text}}), width, Elide::middle))
        if (glyph.point != 0)
            kept += glyph.point;
    return to_utf8(kept);
}

std::vector<Glyphs> wrap(const Text& text, int width) {
    const Glyphs glyphs = shape(text);
    std::vector<Glyphs> lines;
    for (auto start = glyphs.begin(); width > 0 && start != glyphs.end();) {
        auto end = glyphs.end();
        if (end - start > width) {
            end = start + width;
            while (end != start && end->point != U' ')
                --end;
            if (end == start)
                end += width;
        }
        lines.emplace_back(start, end);
        start = std::find_if(end, glyphs.end(), [](Glyph glyph) { return glyph.point != U' '; });
    }
    return lines;
}

char ascii_for(char32_t point) {
    constexpr std::u32string_view drawn = U"╭╮╰╯─━│┃■·…▲▼↑↓←→●▶‖▁▂▃▄▅▆▇█";
    constexpr std::string_view stand_ins = "++++-=|##.~^v^v<>*>=_..--==#";
    static_assert(drawn.size() == stand_ins.size());

    if (point < 0x80)
        return static_cast<char>(point);
    if (point >> 8 == 0x28)
        return ascii_for_dots(point & 0xff);
    const std::size_t index = drawn.find(point);
    return index == std::u32string_view::npos ? '?' : stand_ins[index];
}

} // namespace weir::tui
