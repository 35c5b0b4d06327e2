#include "tui/session.hpp"

#include <utility>

#include "user/lists/catalogue.hpp"

namespace weir::tui {

using namespace std::chrono_literals;

void Session::take(const Update& update) {
    constexpr std::size_t most_names = 10'000;
    if (const auto* snapshot = std::get_if<SnapshotPtr>(&update)) {
        scene.snapshot = *snapshot;
        if (status && status->kind == Status::Kind::busy)
            status.reset();
        scene.settings.paused |= scene.snapshot->source.origin == Origin::history;
        refresh();
    } else if (const auto* name = std::get_if<HostName>(&update)) {
        if (scene.names.size() >= most_names)
            scene.names.clear();
        scene.names[name->address] = name->name;
        refresh();
    } else if (const auto* news = std::get_if<Status>(&update)) {
        take_status(*news);
    } else {
        std::rethrow_exception(std::get<std::exception_ptr>(update));
    }
}

void Session::take_status(const Status& news) {
    status = news;
    status_shown_ = std::chrono::steady_clock::now();
    if (news.kind != Status::Kind::counting)
        return;
    if (prompt && prompt->purpose() == Prompt::Purpose::expression) {
        prompt.reset();
        show_view(filters_view);
        page().search.clear();
    }
    pages_[filters_view].follow(line_table, line_id({false, std::string(typed_set), news.label}));
}

std::optional<SteadyTime> Session::status_ends() const {
    if (!status || status->kind == Status::Kind::failure || status->kind == Status::Kind::refused)
        return std::nullopt;
    return status_shown_ + 10s;
}

void Session::say(std::string text) {
    take_status({Status::Kind::note, std::move(text)});
}

const TableRow* Session::selected() {
    const Panel* panel = page().focused();
    return panel != nullptr ? panel->listing.selected() : nullptr;
}

void Session::show_view(std::size_t index) {
    if (std::exchange(host, std::nullopt))
        backend_.send(request::Host{});
    view = index % views.size();
}

void Session::open_host(const Address& address) {
    host = address;
    host_page_.search.clear();
    host_page_.release();
    backend_.send(request::Host{address});
}

void Session::open_selected(bool source) {
    const TableRow* row = selected();
    if (row == nullptr) {
        // A host too quiet to be listed can still be searched for.
        if (const auto address = Address::parse(page().search))
            open_host(*address);
    } else if (const auto& flow = row->subject.flow) {
        const bool far_end_is_source = host ? flow->source.address != host : source;
        open_host(far_end_is_source ? flow->source.address : flow->destination.address);
    } else if (row->subject.host) {
        open_host(*row->subject.host);
    } else if (!row->subject.party.empty()) {
        const std::string party = row->subject.party;
        show_view(lists_view);
        page().list = std::ranges::find(lists::catalogue(), "conversations", &List::path) -
                      lists::catalogue().begin();
        page().search = party;
        page().invalidate();
    } else if (const auto& line = row->subject.line) {
        const std::string id = line_id(*line);
        show_view(filters_view);
        page().follow(line_table, id);
    }
}

void Session::back() {
    if (!page().search.empty())
        page().search.clear();
    else if (host)
        show_view(view);
    else
        page().release();
    refresh();
}

void Session::refresh() {
    for (Page& each : pages_)
        each.invalidate();
    host_page_.invalidate();
}

void Session::next_window() {
    Duration& window = scene.settings.window;
    if (scene.snapshot->stored)
        return say(scene.snapshot->zoomed ? "z and Z choose how much of the history is shown."
                                          : "The history holds whole periods of " +
                                                span_text(scene.snapshot->step) + ". z zooms out.");
    if (!std::exchange(scene.settings.since_start, false))
        window = window == 30s ? 1s : window == 1s ? 10s : 30s;
    backend_.send(request::Window{window});
}

void Session::toggle_total() {
    Settings& settings = scene.settings;
    if (!scene.snapshot->since_start && !scene.snapshot->latest)
        return say("The sum since the start is only of the newest moment. L goes there; z sums a "
                   "history.");
    settings.since_start = !scene.snapshot->since_start;
    backend_.send(request::Window{settings.window, settings.since_start});
}

void Session::toggle_pause() {
    if (scene.settings.paused)
        play(request::Play{scene.settings.speed});
    else
        pause(request::Pause{scene.snapshot->cursor});
}

void Session::pause(Request request) {
    scene.settings.paused = true;
    backend_.send(std::move(request));
}

void Session::play(Request request) {
    scene.settings.paused = false;
    backend_.send(std::move(request));
}

void Session::change_speed(bool faster) {
    constexpr int fastest = 1024;
    if (scene.snapshot->source.origin != Origin::file)
        return say("Only a capture file has a speed.");
    int& speed = scene.settings.speed;
    speed = std::clamp(faster ? speed * 2 : speed / 2, 1, fastest);
    play(request::Play{speed});
}

bool Session::has_own_source(const std::string& action, const std::string& instead) {
    const Origin origin = scene.snapshot->source.origin;
    if (origin == Origin::sensor)
        say("A sensor's socket is read-only, so it cannot " + action + ". " + instead +
            ", or run weir top -i IFACE beside it.");
    else if (origin == Origin::history)
        say("The history holds only reports, so it cannot " + action + ".");
    return origin == Origin::interface || origin == Origin::file;
}

void Session::ask(Prompt::Purpose purpose) {
    if (purpose == Prompt::Purpose::expression &&
        !has_own_source("count a new expression", "Add the line to its configuration"))
        return;
    prompt.emplace(purpose, purpose == Prompt::Purpose::search ? page().search : "");
}

void Session::answer(Key pressed) {
    const bool searching = prompt->purpose() == Prompt::Purpose::search;
    if (pressed == key::enter && !searching && !prompt->text().empty())
        return submit();
    prompt->edit(pressed);
    if (searching) {
        page().search = pressed == key::escape ? "" : prompt->text();
        page().invalidate();
    }
    if (pressed == key::enter || pressed == key::escape)
        prompt.reset();
}

/// An expression's prompt stays open until it is counted, so that a mistake can be mended.
void Session::submit() {
    if (prompt->purpose() == Prompt::Purpose::expression) {
        backend_.send(request::AddLine{prompt->text()});
        return;
    }
    pause(request::GoTo{prompt->text()});
    prompt.reset();
}

void Session::remove_line() {
    const TableRow* row = selected();
    if (row == nullptr || !row->subject.line || row->subject.line->set != typed_set)
        say("Select a line of the set cli to remove it.");
    else if (has_own_source("remove a line", "Change its configuration"))
        backend_.send(request::RemoveLine{row->subject.line->label});
}

void Session::save_packets() {
    if (!has_own_source("save packets", "Give it a trigger"))
        return;
    const TableRow* row = selected();
    RowSubject subject = row != nullptr ? row->subject : RowSubject{};
    if (host && (row == nullptr || !page().focused()->listing.chosen()))
        subject = {.name = host->text(), .host = host};
    if (subject.host || subject.flow || !subject.expression.empty())
        backend_.send(request::SavePackets{subject});
    else
        say("Select a host, a flow, a port or a line with an expression to save its packets.");
}

void Session::save_report() {
    const Snapshot& snapshot = *scene.snapshot;
    const ReportPtr shown = host && snapshot.host == host ? snapshot.host_report : snapshot.report;
    if (!shown)
        return say("There are no figures to save yet.");
    auto report = std::make_shared<Report>(*shown);
    if (!host && view == events_view)
        report->events = snapshot.events;
    backend_.send(request::SaveReport{std::move(report)});
}

/// Only what is in sight is looked up: a flood must not become a flood of queries.
void Session::look_up_names() {
    std::vector<Address> wanted;
    if (scene.settings.host_names) {
        wanted = page().hosts_in_sight();
        if (host)
            wanted.insert(wanted.begin(), *host);
    }
    std::erase_if(wanted, [&](const Address& address) { return scene.names.contains(address); });
    if (wanted != std::exchange(looking_up_, wanted))
        backend_.send(request::LookUp{std::move(wanted)});
}

} // namespace weir::tui
