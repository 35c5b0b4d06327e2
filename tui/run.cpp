#include "tui/run.hpp"

#include <csignal>

#include <poll.h>

#include "tui/bindings.hpp"
#include "tui/terminal/terminal.hpp"
#include "tui/views/screen.hpp"
#include "user/common/signals.hpp"

namespace weir::tui {
namespace {

/// Sleeps until there is a key, an update or a signal; no timer runs on an idle link.
class Loop {
public:
    Loop(Backend& backend, Signals& signals)
        : backend_(backend), signals_(signals), session_(backend) {}

    void run() {
        while (!session_.done) {
            for (const Update& update : backend_.updates())
                session_.take(update);
            draw();
            terminal_.show(canvas_);
            session_.look_up_names();
            wait();
            take_signals();
            take_input();
        }
    }

private:
    void draw() {
        canvas_ = terminal_.canvas();
        draw_screen(canvas_, session_);
    }

    void wait() {
        using std::chrono::milliseconds;
        int timeout = -1;
        if (const auto end = session_.status_ends()) {
            const auto left = *end - std::chrono::steady_clock::now();
            timeout = std::max(static_cast<int>(std::chrono::ceil<milliseconds>(left).count()), 0);
        }
        std::array<pollfd, 3> watched{{{terminal_.input_fd(), POLLIN, 0},
                                       {backend_.fd(), POLLIN, 0},
                                       {signals_.fd(), POLLIN, 0}}};
        if (poll(watched.data(), watched.size(), timeout) == 0)
            session_.status.reset();
        if ((watched[0].revents & (POLLHUP | POLLERR | POLLNVAL)) != 0)
            session_.done = true;
    }

    void take_signals() {
        for (const int number : signals_.take()) {
            if (number == SIGWINCH)
                terminal_.reset();
            else if (number == SIGTSTP)
                terminal_.suspend();
            else
                session_.done = true;
        }
    }

    void take_input() {
        for (bool first = true; !session_.done; first = false) {
            const auto input = terminal_.read();
            if (!input)
                return;
            // Draw between keys, since a key acts on the panels that the last one opened.
            if (!first && !session_.prompt)
                draw();
            handle(*input);
        }
    }

    void handle(const Input& input) {
        if (input.key == key::wheel_up || input.key == key::wheel_down)
            session_.page().focus_at(input.x, input.y);
        if (input.key == key::control('l'))
            terminal_.reset();
        else if (input.key == key::click && !session_.help && !session_.prompt)
            canvas_.click(input.x, input.y);
        else
            press(session_, input.key);
    }

    Backend& backend_;
    Signals& signals_;
    Terminal terminal_;
    Session session_;
    Canvas canvas_;
};

} // namespace

void run(BackendSetup setup) {
    // The signals are blocked before the backend starts its threads, which inherit the mask.
    Signals signals({SIGINT, SIGTERM, SIGHUP, SIGWINCH, SIGTSTP}, Terminal::restore);
    const std::unique_ptr<Backend> backend = open_backend(std::move(setup));
    const StreamWrite under_way; // ncurses may block in a write at any time.
    Loop(*backend, signals).run();
}

} // namespace weir::tui
