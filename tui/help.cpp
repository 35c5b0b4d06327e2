#include "tui/help.hpp"

#include "tui/bindings.hpp"
#include "tui/box.hpp"

namespace weir::tui {
namespace {

constexpr int help_column_width = 38;

std::vector<Text> help_lines(std::span<const BindingGroup> groups) {
    constexpr int keys_width = 11;
    std::vector<Text> lines;
    for (const BindingGroup& group : groups) {
        if (!lines.empty())
            lines.emplace_back();
        lines.push_back({{group.title, Role::strong}});
        for (const Binding& binding : group.bindings) {
            const std::string padding(keys_width - width_of({{binding.shown}}), ' ');
            lines.push_back({{binding.shown + padding, Role::key}, {binding.meaning}});
        }
    }
    return lines;
}

} // namespace

void draw_help(Canvas& canvas, Rect area, int& scroll) {
    const std::span<const BindingGroup> groups = binding_groups();
    std::vector<std::vector<Text>> columns{help_lines(groups)};
    if (area.width >= 2 * help_column_width + 4)
        columns = {help_lines(groups.first(2)), help_lines(groups.subspan(2))};
    const int rows = static_cast<int>(columns.front().size());
    const int width = static_cast<int>(columns.size()) * help_column_width;

    const Rect box = area.inset(std::max((area.width - width - 4) / 2, 0),
                                std::max((area.height - rows - 4) / 2, 0));
    Rect inside = draw_box(
        canvas, box, {{{"Keys", Role::strong}}, {{"any key closes", Role::faint}}, Role::accent});
    if (inside.height >= rows + 2)
        canvas.print(
            inside.cut_bottom(1),
            {{"The mouse picks views, rows and keys, sorts by a heading, and picks a time.",
              Role::faint}});
    scroll = std::clamp(scroll, 0, std::max(rows - inside.height, 0));
    for (const std::vector<Text>& lines : columns) {
        Rect column = inside.cut_left(help_column_width);
        for (std::size_t line = scroll; line < lines.size(); ++line)
            canvas.print(column.cut_top(1), lines[line]);
    }
}

} // namespace weir::tui
