// The choices about a list's table that depend on all of its rows.
#pragma once

#include <functional>

#include "tui/widgets/table.hpp"

namespace weir::tui {

/// What the rows of a table have in common.
struct Layout {
    std::vector<std::size_t> shown; ///< Column numbers, since several lists may share a table.
    double largest = 0;             ///< The size that fills a bar.
    std::function<std::string(const Row&)> name_of; ///< If they are to have a column of names.
    bool has_units = false;
    const Column* own_end = nullptr; ///< The column of this host's address, which is dropped early.
};

Layout layout_of(const Report& report, const List& list);

/// Moves clients' ports to the end. They carry as many bytes as servers' ports, but mean nothing.
void demote_client_ports(Table& table, const Report& report);

} // namespace weir::tui
