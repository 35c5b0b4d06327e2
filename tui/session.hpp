#pragma once

#include "tui/views/views.hpp"
#include "tui/widgets/prompt.hpp"

namespace weir::tui {

/// What the operator has on the screen, and all that can be done to it.
class Session {
public:
    explicit Session(Backend& backend) : backend_(backend) {}

    Scene scene;
    std::size_t view = 0;
    std::optional<Address> host; ///< Open on top of the view.
    std::optional<Prompt> prompt;
    std::optional<Status> status;
    std::optional<int> help; ///< While the help is open: how far it is scrolled.
    bool done = false;

    /// Throws the backend's failure.
    void take(const Update& update);
    /// When the status message is to be taken down.
    [[nodiscard]] std::optional<SteadyTime> status_ends() const;

    Page& page() { return host ? host_page_ : pages_[view]; }
    /// Null if there is none.
    const TableRow* selected();

    void show_view(std::size_t index);
    void open_host(const Address& address);
    /// Opens the selected row's host. For a flow, `source` chooses the end.
    void open_selected(bool source = true);
    void back();

    /// To be called after a change to the scene's settings.
    void refresh();
    void next_window();
    void toggle_total();
    void toggle_pause();
    /// These send a request that moves the view in time, and note whether it then stands still.
    void pause(Request request);
    void play(Request request);
    void change_speed(bool faster);

    void ask(Prompt::Purpose purpose);
    void answer(Key pressed);
    void remove_line();
    void save_packets();
    void save_report();
    void look_up_names();

private:
    void take_status(const Status& news);
    void say(std::string text);
    void submit();
    /// False, with the reason shown, unless this program counts the packets itself.
    bool has_own_source(const std::string& action, const std::string& instead);

    Backend& backend_;
    std::array<Page, views.size()> pages_;
    Page host_page_;
    SteadyTime status_shown_;
    std::vector<Address> looking_up_;
};

} // namespace weir::tui
