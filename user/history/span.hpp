// Any span of the history as one report.
#pragma once

#include "user/history/digest.hpp"
#include "user/history/reader.hpp"

namespace weir::history {

struct SpanQuery {
    Scope scope;
    std::optional<std::size_t> top;
    /// Is shown each digest that goes into the sum, without the rows that have traffic.
    std::function<void(const Period&, const Report&)> watch;
};

/// The sum of `periods`, with their incidents and events. They are in order, and at least one.
Report sum_of(const Reader& history, std::span<const Period> periods, const SpanQuery& query);

} // namespace weir::history
