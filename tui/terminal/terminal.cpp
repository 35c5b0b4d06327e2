#include "tui/terminal/terminal.hpp"

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <cwchar>
#include <tuple>

#include <langinfo.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <fmt/format.h>

#define NCURSES_NOMACROS // They would take names such as move, erase and clear.
#include <curses.h>

#include "user/common/error.hpp"

// These are from <term.h>, whose macros would take names such as lines and columns.
extern "C" {
int setupterm(const char* type, int fd, int* status);
struct term* set_curterm(struct term* description);
int del_curterm(struct term* description);
}

namespace weir::tui {
namespace {

constexpr short own = -1; ///< The terminal's own colour.

struct Colours {
    short foreground = own, background = own;
    attr_t attributes = A_NORMAL;
};

struct Look {
    Colours rich, basic;
    attr_t monochrome = A_NORMAL;
};

// Text keeps the terminal's own colours. The rest are mid-tones that are legible on both black and
// white, so weir need not guess the background.
constexpr std::array<Look, role_count> looks{{
    /* text */ {},
    /* strong */ {{own, own, A_BOLD}, {own, own, A_BOLD}, A_BOLD},
    /* faint */ {{244}, {own, own, A_DIM}, A_DIM},
    /* border */ {{242}, {own, own, A_DIM}, A_DIM},
    /* accent */ {{32}, {COLOR_CYAN}, A_BOLD},
    /* key */ {{166, own, A_BOLD}, {COLOR_CYAN, own, A_BOLD}, A_BOLD},
    /* selected */ {{231, 24}, {COLOR_BLACK, COLOR_CYAN}, A_REVERSE},
    /* service */ {{31}, {COLOR_CYAN}},
    /* good */ {{35}, {COLOR_GREEN}},
    /* warning */ {{172}, {COLOR_YELLOW}, A_BOLD},
    /* alarm */ {{197, own, A_BOLD}, {COLOR_RED, own, A_BOLD}, A_BOLD},
    /* brand_badge */ {{231, 25, A_BOLD}, {COLOR_WHITE, COLOR_BLUE, A_BOLD}, A_REVERSE | A_BOLD},
    /* warning_badge */ {{16, 214}, {COLOR_BLACK, COLOR_YELLOW}, A_REVERSE},
    /* alarm_badge */ {{231, 160, A_BOLD}, {COLOR_WHITE, COLOR_RED, A_BOLD}, A_REVERSE | A_BOLD},
    /* in_low */ {{26}, {COLOR_CYAN}},
    /* in */ {{33}, {COLOR_CYAN}},
    /* in_high */ {{38}, {COLOR_CYAN}},
    /* out_low */ {{97}, {COLOR_MAGENTA}},
    /* out */ {{134}, {COLOR_MAGENTA}},
    /* out_high */ {{170}, {COLOR_MAGENTA}},
    /* series */ {{33}, {COLOR_CYAN}},
    {{35}, {COLOR_GREEN}},
    {{172}, {COLOR_YELLOW}},
    {{170}, {COLOR_MAGENTA}},
    {{37}, {COLOR_BLUE}},
    {{203}, {COLOR_RED}},
    {{99}, {COLOR_CYAN, own, A_BOLD}},
    {{106}, {COLOR_MAGENTA, own, A_BOLD}},
}};

const Colours& colours_of(std::size_t role) {
    return COLORS >= 256 ? looks[role].rich : looks[role].basic;
}

/// Pair 0 is the terminal's own colours.
short pair_of(std::size_t role) {
    return static_cast<short>(role + 1);
}

/// Gives each role a pair of colours. False if the terminal has too few, or under NO_COLOR.
bool start_colours() {
    const char* refusal = std::getenv("NO_COLOR");
    const bool usable = (refusal == nullptr || *refusal == '\0') && has_colors() &&
                        start_color() == OK && use_default_colors() == OK &&
                        COLOR_PAIRS > static_cast<int>(role_count);
    for (std::size_t role = 0; usable && role < role_count; ++role)
        init_pair(pair_of(role), colours_of(role).foreground, colours_of(role).background);
    return usable;
}

constexpr int escape_delay_ms = 25;

std::string_view terminal_type() {
    const char* type = std::getenv("TERM");
    return type != nullptr ? type : "";
}

/// Standard input may be carrying a capture.
std::FILE* open_keyboard() {
    std::FILE* file =
        isatty(STDIN_FILENO) != 0 ? fdopen(dup(STDIN_FILENO), "r") : std::fopen("/dev/tty", "re");
    if (file == nullptr)
        throw SystemError("cannot read the keyboard (`weir dump` needs none)");
    return file;
}

SCREEN* open_screen(std::FILE* keyboard) {
    if (const std::optional<std::string> obstacle = obstacle_to_drawing())
        throw Error(*obstacle);
    SCREEN* screen = newterm(nullptr, stdout, keyboard);
    if (screen == nullptr)
        throw Error("cannot start ncurses");
    return screen;
}

void close_screen(SCREEN* screen) {
    endwin();
    delscreen(screen);
}

/// One KEY_MOUSE may stand for several events, such as both halves of a quick click.
std::optional<Input> mouse_input() {
    std::optional<Input> input;
    for (MEVENT event{}; getmouse(&event) == OK;) {
        if ((event.bstate & BUTTON1_PRESSED) != 0)
            input = {key::click, event.x, event.y};
        else if ((event.bstate & BUTTON4_PRESSED) != 0)
            input = {key::wheel_up, event.x, event.y};
        else if ((event.bstate & BUTTON5_PRESSED) != 0)
            input = {key::wheel_down, event.x, event.y};
    }
    return input;
}

std::optional<Input> special_input(wint_t code) {
    constexpr std::array<std::pair<wint_t, Key>, 16> keys{{
        {KEY_UP, key::up},
        {KEY_DOWN, key::down},
        {KEY_LEFT, key::left},
        {KEY_RIGHT, key::right},
        {KEY_PPAGE, key::page_up},
        {KEY_NPAGE, key::page_down},
        {KEY_HOME, key::home},
        {KEY_END, key::end},
        {KEY_BTAB, key::back_tab},
        {KEY_DC, key::del},
        {KEY_BACKSPACE, key::backspace},
        {KEY_ENTER, key::enter},
        {KEY_F(1), key::f1},
        {KEY_F(3), key::f3},
        {KEY_F(6), key::f6},
        {KEY_F(10), key::f10},
    }};
    for (const auto& [curses_code, ours] : keys)
        if (code == curses_code)
            return Input{ours};
    return code == KEY_MOUSE ? mouse_input() : std::nullopt;
}

/// After an escape: drops the rest of a sequence that the terminal's description lacks, which
/// would otherwise act as so many keys. False if the escape was a key.
bool skip_unknown_sequence() {
    int next = wgetch(stdscr);
    if (next != '[') {
        if (next != ERR)
            ungetch(next);
        return false;
    }
    do
        next = wgetch(stdscr);
    while (next >= ' ' && next < '@');
    return true;
}

/// Prepared beforehand, since a handler may not call ncurses.
struct SavedTerminal {
    std::atomic<bool> ready;
    termios modes{};
    std::string reset_sequence;
    std::array<struct sigaction, NSIG> previous{};
} saved_terminal;

bool kills(int number) {
    for (const int harmless : {SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH})
        if (number == harmless)
            return false;
    return saved_terminal.previous[number].sa_handler != SIG_IGN;
}

void restore_and_die(int number) {
    Terminal::restore();
    sigaction(number, &saved_terminal.previous[number], nullptr);
    raise(number);
}

std::string capability(const char* name) {
    const char* value = tigetstr(name);
    const std::string text = value != nullptr ? value : "";
    return text.substr(0, text.find("$<")); // Padding is for tputs() to interpret.
}

/// Makes any signal that kills the process, a crash included, restore the terminal first. Call it
/// after ncurses has read the terminal's description, while the modes are still the shell's.
void guard_against_crashes() {
    tcgetattr(STDOUT_FILENO, &saved_terminal.modes);
    saved_terminal.reset_sequence = capability("kmous").empty() ? "" : "\x1b[?1006;1000l";
    for (const char* name : {"sgr0", "cnorm", "rmkx", "rmcup"})
        saved_terminal.reset_sequence += capability(name);

    saved_terminal.ready = true;

    struct sigaction action {};
    action.sa_handler = restore_and_die;
    action.sa_flags = SA_ONSTACK;
    for (int number = 1; number < NSIG; ++number)
        if (sigaction(number, nullptr, &saved_terminal.previous[number]) == 0 && kills(number))
            sigaction(number, &action, nullptr);
}

} // namespace

std::optional<std::string> obstacle_to_drawing() {
    int status = 0;
    if (setupterm(nullptr, STDOUT_FILENO, &status) == OK) {
        const bool moves_cursor = tigetstr("cup") != nullptr;
        del_curterm(set_curterm(nullptr));
        if (moves_cursor)
            return std::nullopt;
    }
    return fmt::format("cannot draw on a terminal of type '{}': set TERM to one such as "
                       "xterm-256color, or use `weir dump`",
                       terminal_type());
}

Terminal::Terminal()
    : keyboard_(open_keyboard(), std::fclose), screen_(open_screen(keyboard_.get()), close_screen) {
    reset_shell_mode();
    guard_against_crashes();
    reset_prog_mode();

    // The fonts of Linux's console lack the dots that graphs are made of.
    unicode_ = std::string_view(nl_langinfo(CODESET)) == "UTF-8" && terminal_type() != "linux";
    coloured_ = start_colours();
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(escape_delay_ms);
    mouseinterval(0);
    mousemask(BUTTON1_PRESSED | BUTTON1_RELEASED | BUTTON4_PRESSED | BUTTON5_PRESSED, nullptr);
    reset(); // ncurses would believe a stale LINES or COLUMNS.
}

Terminal::~Terminal() {
    screen_.reset(); // While a crash would still restore the terminal.
    for (int number = 1; number < NSIG; ++number)
        if (kills(number))
            sigaction(number, &saved_terminal.previous[number], nullptr);
}

void Terminal::restore() {
    if (!saved_terminal.ready)
        return;
    if (pollfd output{STDOUT_FILENO, POLLOUT, 0}; poll(&output, 1, 0) > 0)
        std::ignore = write(STDOUT_FILENO, saved_terminal.reset_sequence.data(),
                            saved_terminal.reset_sequence.size());
    tcsetattr(STDOUT_FILENO, TCSANOW, &saved_terminal.modes);
}

std::optional<Input> Terminal::read() {
    wint_t code = 0;
    for (int kind = 0; (kind = wget_wch(stdscr, &code)) != ERR;) {
        if (kind != KEY_CODE_YES && code == key::escape && skip_unknown_sequence())
            continue;
        if (kind != KEY_CODE_YES)
            return Input{code == key::control('h') ? key::backspace : static_cast<Key>(code)};
        if (const auto input = special_input(code))
            return input;
    }
    return std::nullopt;
}

Canvas Terminal::canvas() const {
    return {getmaxx(stdscr), getmaxy(stdscr)};
}

void Terminal::show(const Canvas& canvas) {
    shown_.resize(canvas.area().height);
    for (int y = 0; y < canvas.area().height; ++y) {
        const auto row = canvas.row(y);
        if (std::equal(row.begin(), row.end(), shown_[y].begin(), shown_[y].end()))
            continue;
        show_row(y, row);
        shown_[y].assign(row.begin(), row.end());
    }
    wrefresh(stdscr);
}

void Terminal::show_row(int y, std::span<const Glyph> glyphs) {
    std::vector<cchar_t> cells;
    for (std::size_t x = 0; x < glyphs.size(); ++x) {
        const auto role = static_cast<std::size_t>(glyphs[x].role);
        const attr_t attributes = coloured_ ? colours_of(role).attributes : looks[role].monochrome;
        auto point = static_cast<wchar_t>(unicode_ ? glyphs[x].point : ascii_for(glyphs[x].point));
        const int columns = wcwidth(point);
        if (columns == 2 && x + 1 < glyphs.size() && glyphs[x + 1].point == 0)
            ++x;
        else if (columns != 1) // Half of a wide character, or one that the C library lacks.
            point = columns < 0 ? L'?' : L' ';
        const std::array<wchar_t, 2> text{point, 0};
        setcchar(&cells.emplace_back(), text.data(), attributes, coloured_ ? pair_of(role) : 0,
                 nullptr);
    }
    mvwadd_wchnstr(stdscr, y, 0, cells.data(), static_cast<int>(cells.size()));
}

void Terminal::reset() {
    winsize size{};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0)
        resize_term(size.ws_row, size.ws_col);
    shown_.clear();
    wclear(stdscr);
}

void Terminal::suspend() {
    endwin();
    raise(SIGSTOP);
    wrefresh(stdscr);
    reset();
}

} // namespace weir::tui
