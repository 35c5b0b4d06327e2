#include "tui/widgets/search.hpp"

#include <cstring>
#include <iterator>
#include <sstream>

namespace weir::tui {
namespace {

/// Figures are left out, or "80" would find every row whose rate has those digits just now.
std::string text_of(const TableRow& row, const Table& table) {
    std::string text = plain(row.detail);
    for (std::size_t column = 0; column < table.columns.size(); ++column)
        if (table.columns[column].kind != TableColumn::Kind::number)
            text += " " + plain(row.cells[column].text);
    return text;
}

} // namespace

Search::Search(const std::string& text) {
    std::istringstream stream(text);
    const std::vector<std::string> words(std::istream_iterator<std::string>(stream), {});
    bool is_negated = false;
    for (std::size_t i = 0; i < words.size(); ++i) {
        const std::size_t marks = std::min(words[i].find_first_not_of('!'), words[i].size());
        const std::string word = words[i].substr(marks);
        const std::string next = i + 1 < words.size() ? words[i + 1] : "";
        is_negated ^= marks % 2 == 1;
        if (word.empty())
            continue;
        Term& term = terms_.emplace_back(Term{word, std::exchange(is_negated, false)});
        if (const auto port = parse_integer<std::uint16_t>(next); port && word == "port") {
            term.wanted = *port;
            ++i;
        } else if (word == "site" && !next.empty()) {
            term.wanted = Site{lower_case(next)};
            ++i;
        } else if (const auto hosts = Network::parse(next);
                   hosts && (word == "host" || word == "net")) {
            term.wanted = *hosts;
            ++i;
        } else if (const auto network = Network::parse(word);
                   network && (term.is_negated || word.find('/') != std::string::npos)) {
            // A bare address matches as text, since it may be half typed. With `!` it is exact.
            term.wanted = *network;
        }
    }
}

bool Search::keeps(const TableRow& row, const Table& table) const {
    const std::string text = terms_.empty() ? "" : text_of(row, table);
    const auto meets = [&](const Term& term) {
        if (const auto* port = std::get_if<std::uint16_t>(&term.wanted))
            return std::ranges::count(row.ports, *port) > 0;
        if (const auto* site = std::get_if<Site>(&term.wanted))
            return row.site == site->name;
        if (const auto* network = std::get_if<Network>(&term.wanted))
            return std::ranges::any_of(row.hosts, std::bind_front(&Network::overlaps, network));
        return strcasestr(text.c_str(), std::get<std::string>(term.wanted).c_str()) != nullptr;
    };
    return std::ranges::all_of(terms_,
                               [&](const Term& term) { return meets(term) != term.is_negated; });
}

} // namespace weir::tui
