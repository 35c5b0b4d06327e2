#pragma once

#include <cstdio>
#include <memory>
#include <optional>

#include "tui/terminal/key.hpp"
#include "tui/widgets/canvas.hpp"

struct screen;

namespace weir::tui {

/// The real terminal, taken over for as long as this exists. Even a crash hands it back.
class Terminal {
public:
    /// Throws Error if the terminal cannot show a full screen.
    Terminal();
    Terminal(const Terminal&) = delete;
    Terminal& operator=(const Terminal&) = delete;
    ~Terminal();

    /// Hands the terminal back without waiting for it. For any thread, or a signal handler.
    static void restore();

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
    bool coloured_ = false;
    bool unicode_ = false;
    std::vector<Glyphs> shown_;
};

/// Why weir cannot draw on the type of terminal that TERM names, if that is so.
std::optional<std::string> obstacle_to_drawing();

} // namespace weir::tui
