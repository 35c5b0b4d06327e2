#include "user/web/pages/html.hpp"

#include <algorithm>

#include "user/common/text.hpp"

namespace weir::web {
namespace {

std::string_view alignment_of(std::string_view heading) {
    return heading.starts_with('>') ? "number" : "text";
}

std::string_view words_of(std::string_view heading) {
    return heading.substr(heading.starts_with('>') ? 1 : 0);
}

} // namespace

std::string html_escaped(std::string_view text) {
    std::string escaped;
    for (const char letter : printable(text))
        if (std::string_view("&<>\"'").find(letter) == std::string_view::npos)
            escaped += letter;
        else
            escaped += fmt::format("&#{};", static_cast<int>(letter));
    return escaped;
}

Html card(std::string_view title, const Html& body, std::string_view link) {
    const Html heading =
        link.empty() ? html("{}", title) : html(R"(<a href="{}">{}</a>)", link, title);
    return html("<article class=\"card\"><h3>{}</h3>{}</article>\n", heading, body);
}

Html card_section(std::string_view title, const Html& cards) {
    if (cards.markup.empty())
        return {};
    return html("<h2>{}</h2>\n<div class=\"cards\">\n{}</div>\n", title, cards);
}

Html remark(std::string_view text) {
    return html(R"(<p class="remark">{}</p>)", text);
}

Html cut_note(std::size_t shown, std::uint64_t count, std::string_view doubt) {
    return shown < count
               ? remark(fmt::format("The first {} of {}{}.", grouped(shown), doubt, grouped(count)))
               : Html{};
}

Html tile(std::string_view name, std::string_view value, std::string_view link,
          std::string_view alarm) {
    const Html content = html("<span>{}</span><b>{}</b>", name, value);
    const std::string classes = alarm.empty() ? "tile" : fmt::format("tile {}", alarm);
    return link.empty() ? html(R"(<div class="{}">{}</div>)", classes, content)
                        : html(R"(<a class="{}" href="{}">{}</a>)", classes, link, content);
}

std::string byte_size(std::uint64_t bytes) {
    return si_quantity(static_cast<double>(bytes), "B");
}

void HtmlTable::add_row(const std::vector<Html>& cells) {
    Html row;
    for (std::size_t column = 0; column < cells.size(); ++column)
        row += html(R"(<td class="{}" data-name="{}">{}</td>)", alignment_of(headings_.at(column)),
                    words_of(headings_[column]), cells[column]);
    rows_ += html("<tr>{}</tr>\n", row);
}

Html HtmlTable::finish(std::string_view if_empty) const {
    if (rows_.markup.empty())
        return remark(if_empty);
    Html head;
    for (const std::string_view heading : headings_)
        head += html(R"(<th class="{}">{}</th>)", alignment_of(heading), words_of(heading));
    return html("<table class=\"rows {}\"><thead><tr>{}</tr></thead><tbody>\n{}</tbody></table>",
                style_, head, rows_);
}

Html histogram(const std::vector<Bar>& bars) {
    if (bars.empty())
        return remark("None.");
    const double longest = std::max(std::ranges::max(bars, {}, &Bar::size).size, 1e-9);
    Html items;
    for (const Bar& bar : bars)
        items += html("<li style=\"--size:{:.1f}%\"><span>{}</span><b>{}</b></li>\n",
                      100 * bar.size / longest, bar.label, bar.value);
    return html("<ol class=\"bars\">\n{}</ol>", items);
}

} // namespace weir::web
