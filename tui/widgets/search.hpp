#pragma once

#include "tui/widgets/table.hpp"

namespace weir::tui {

/// Terms that a row must all match: a network, `port N`, `host A`, `site S` or text. `!` negates.
class Search {
public:
    explicit Search(const std::string& text);

    [[nodiscard]] bool keeps(const TableRow& row, const Table& table) const;

private:
    struct Site {
        std::string name;
    };
    struct Term {
        std::variant<std::string, Site, Network, std::uint16_t> wanted;
        bool is_negated = false;
    };

    std::vector<Term> terms_;
};

} // namespace weir::tui
