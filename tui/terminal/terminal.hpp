#pragma once

#include <array>
#include <cstdio>
#include <memory>
#include <optional>

#include "tui/terminal/crash_guard.hpp"
#include "tui/terminal/key.hpp"
#include "tui/widgets/canvas.hpp"
#include "tui/widgets/role.hpp"

struct screen;

namespace weir::tui {

/// How ncurses is to show a role.
struct Attributes {
    unsigned attributes = 0;
    short pair = 0;
};

using Palette = std::array<Attributes, role_count>;

/// The real terminal, taken over for as long as this exists.
class Terminal {
public:
    /// Throws Error if the terminal cannot show a full screen.
    Terminal();
    Terminal(const Terminal&) = delete;
    Terminal& operator=(const Terminal&) = delete;
    ~Terminal();

    [[nodiscard]] int input_fd() const { return fileno(keyboard_.get()); }
    /// The next key or click, without waiting.
    std::optional<Input> read();

    /// A blank canvas of the terminal's size.
    [[nodiscard]] Canvas canvas() const;
    void show(const Canvas& canvas);

    /// Takes on the terminal's present size, and makes the next show() paint everything.
    void reset();
    /// Hands the terminal back and stops the process, until it is continued.
    void suspend();

private:
    void show_row(int y, std::span<const Glyph> glyphs);

    std::unique_ptr<std::FILE, int (*)(std::FILE*)> keyboard_;
    std::unique_ptr<::screen, void (*)(::screen*)> screen_;
    std::optional<CrashGuard> crash_guard_;
    Palette palette_;
    bool unicode_ = false;
    std::vector<Glyphs> shown_;
};

} // namespace weir::tui
