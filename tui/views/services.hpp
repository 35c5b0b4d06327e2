// How well services do: their table, the diagnosis above it, and what other views show of them.
#pragma once

#include "tui/views/page.hpp"

namespace weir::tui {

Table service_table(const Scene& scene);

/// Takes its rows from the top of `area`. With `failed_names`, a last line lists those.
void draw_diagnosis(const ViewContext& context, Rect& area, bool failed_names);

/// The names of a service's troubles.
const std::vector<std::string>& troubles_in(const Row& service);
/// The services that have a trouble, in the report's order.
std::vector<const Row*> troubled_services(const Report& report);
/// The sentence about one trouble. A long name is shortened, so that it does not crowd out the
/// figures on a single line.
std::string brief_sentence(const Row& service, std::string_view trouble);
/// "120 connections, 2 unanswered; the server takes 3.0 s; ...": all that was measured.
Text figures_text(const Row& service);

/// Blank for 0, which is a delay that was not measured.
Cell delay_cell(double milliseconds, Role role = Role::text);
/// "0%", "0.4%", "15%": the first decimal matters for loss. Blank for a share of nothing.
Cell ratio_cell(std::uint64_t part, std::uint64_t whole, Role role = Role::text);

} // namespace weir::tui
