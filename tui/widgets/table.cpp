#include "tui/widgets/table.hpp"

#include <fmt/format.h>

#include "tui/widgets/plot.hpp"
#include "user/common/text.hpp"

namespace weir::tui {

Cell text_cell(std::string text, Role role) {
    Cell cell{.text = {{text, role}}};
    cell.order = std::move(text);
    return cell;
}

Cell number_cell(double value, Role role) {
    return {.text = {{si_number(value), value > 0 ? role : Role::faint}}, .value = value};
}

Cell count_cell(std::uint64_t count, Role role) {
    Cell cell = number_cell(static_cast<double>(count), role);
    if (count < 100'000)
        cell.text.front().text = grouped(count);
    return cell;
}

Cell percent_cell(double share, Role role) {
    return {.text = {{fmt::format("{:.0f}%", 100 * share), role}}, .value = share};
}

TableColumn bar_column(int least_width, int spare) {
    return {"", TableColumn::Kind::picture, least_width, spare, 16};
}

Cell bar_cell(double share, Role role) {
    return {.picture = [=](Canvas& canvas, Rect area) { draw_bar(canvas, area, share, role); }};
}

Cell address_cell(const Address& address, Text text) {
    return {.text = std::move(text),
            .value = static_cast<double>(address.version),
            .order = {address.bytes.begin(), address.bytes.end()}};
}

double share_of(double part, double whole) {
    return whole > 0 ? part / whole : 0;
}

} // namespace weir::tui
