#include "tui/screen.hpp"

#include "tui/bindings.hpp"
#include "tui/box.hpp"
#include "tui/header.hpp"
#include "tui/help.hpp"

namespace weir::tui {
namespace {

struct Button {
    Key pressed;
    Text text;
    int spare = 0; ///< On a narrow screen the highest goes first; 0 never goes.
};

void draw_buttons(Canvas& canvas, Rect line, Session& session, std::vector<Button> buttons) {
    int width = 0;
    for (const Button& button : buttons)
        width += width_of(button.text);
    while (width > line.width) {
        const auto most = std::max_element(buttons.begin(), buttons.end(),
                                           [](auto& a, auto& b) { return a.spare < b.spare; });
        if (most->spare == 0)
            break;
        width -= width_of(most->text);
        buttons.erase(most);
    }
    for (const Button& button : buttons) {
        const Rect place = canvas.print(line, button.text);
        canvas.on_click(place,
                        [&session, pressed = button.pressed](int) { press(session, pressed); });
        line.cut_left(place.width);
    }
}

void draw_tabs(Canvas& canvas, Rect line, Session& session) {
    const bool suspects = session.scene.snapshot->report && session.scene.report().suspects &&
                          !session.scene.report().suspects->empty();
    const std::string gap = line.width >= 100 ? " " : "";
    std::vector<Button> tabs;
    for (std::size_t index = 0; index < views.size(); ++index) {
        const auto digit = static_cast<char>('1' + index);
        const bool current = index == session.view;
        const Role role = suspects && views[index].draw == draw_scans ? Role::alarm : Role::text;
        const std::string name = current || line.width >= 80 ? views[index].name : "";
        Text text{{gap + digit, Role::key}, {name.empty() ? "" : " " + name + gap, role}, {" "}};
        if (current)
            text = {{" " + std::string{digit} + " " + name + " ", Role::selected}, {" "}};
        tabs.push_back({static_cast<Key>(digit), text});
    }
    draw_buttons(canvas, line, session, tabs);
}

void draw_key_bar(Canvas& canvas, Rect line, Session& session) {
    const Settings& settings = session.scene.settings;
    const Origin origin = session.scene.snapshot->source.origin;
    std::vector<Button> buttons;
    const auto add = [&](Key pressed, const std::string& shown, const std::string& name,
                         int spare) {
        buttons.push_back({pressed, {{shown, Role::key}, {" " + name + "  "}}, spare});
    };
    if (const std::string& search = session.page().search; !search.empty())
        buttons.push_back({'/', {{" /" + search + " ", Role::warning_badge}, {" "}}});
    if (session.host || !session.page().search.empty())
        add(key::escape, "Esc", session.page().search.empty() ? "Back" : "Clear", 1);
    add('?', "?", "Help", 0);
    add(key::enter, "Enter", "Open", 8);
    add('/', "/", "Search", 3);
    add('s', "s", "Sort", 5);
    add(' ', "Space", settings.paused ? "Play" : "Pause", 2);
    add('[', "[", "Earlier", settings.paused ? 2 : 9);
    add(']', "]", "Later", settings.paused ? 2 : 12);
    if (origin == Origin::file)
        add('+', "+", "Faster", 7);
    if (origin == Origin::file || origin == Origin::interface) {
        add('e', "e", "Count", 4);
        add('c', "c", "Pcap", 6);
    }
    add('u', "u", "Units", 7);
    add('w', "w", "Window", 8);
    add('J', "J", "JSON", 10);
    add('n', "n", settings.host_names ? "Numbers" : "Names", 11);
    add('q', "q", "Quit", 0);
    line.width += 2; // The last button's gap need not fit.
    draw_buttons(canvas, line, session, buttons);
}

/// Takes its rows from the bottom of `area`.
void draw_notice(Canvas& canvas, Rect& area, const Notice& notice) {
    using enum Notice::Kind;
    Role role = notice.kind == note ? Role::warning : Role::good;
    if (notice.kind == failure || notice.kind == refused)
        role = Role::alarm;
    const Text text{{notice.text, role}};
    const int rows = static_cast<int>(wrap(text, area.width).size());
    canvas.paragraph(area.cut_bottom(std::min(rows, 4)), text);
}

void draw_view(Canvas& canvas, Rect area, Session& session) {
    const Snapshot& snapshot = *session.scene.snapshot;
    Page& page = session.page();
    page.begin_drawing();
    if (!snapshot.report) {
        const char* text = snapshot.source.finished ? "There are no packets to show."
                                                    : "Waiting for the first figures…";
        draw_placeholder(canvas, area, {{text, Role::faint}});
    } else if (session.host && snapshot.host != session.host) {
        draw_placeholder(canvas, draw_box(canvas, area, {{{session.host->text(), Role::strong}}}),
                         {{"Gathering its flows…", Role::faint}});
    } else {
        const Stage stage{canvas, session.scene, page, [&session] { session.open_selected(); },
                          [&session](Time time) { session.pause_at(time); }};
        (session.host ? draw_host : views[session.view].draw)(stage, area);
        if (page.end_drawing())
            draw_view(canvas, area, session);
    }
}

} // namespace

void draw_screen(Canvas& canvas, Session& session) {
    Rect area = canvas.area();
    draw_header(canvas, area.cut_top(1), session.scene);
    const Rect last_line = area.cut_bottom(1);
    draw_tabs(canvas, area.cut_top(area.height > 4 ? 1 : 0), session);
    if (session.notice)
        draw_notice(canvas, area, *session.notice);
    draw_view(canvas, area, session);
    if (session.help)
        draw_help(canvas, area, *session.help);
    if (session.prompt)
        session.prompt->draw(canvas, last_line);
    else
        draw_key_bar(canvas, last_line, session);
}

} // namespace weir::tui
