// What a list's table makes of all its rows together.
#pragma once

#include <functional>

#include "tui/widgets/table.hpp"

namespace weir::tui {

/// What the rows of a table have in common.
struct Layout {
    std::vector<std::size_t> shown; ///< By place, since several lists may share a table.
    double largest = 0;             ///< The size that fills a bar.
    std::function<std::string(const Row&)> name_of; ///< If they are to have a column of names.
    bool has_units = false;
    const Column* own_end = nullptr; ///< Beside a process, the address of its host says least.
};

Layout layout_of(const Report& report, const List& list);

/// A download gives its client's port as many bytes as its server's, and that port means nothing.
void demote_client_ports(Table& table, const Report& report);

} // namespace weir::tui
