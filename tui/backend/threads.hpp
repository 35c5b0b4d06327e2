// The backend of `weir top`. All slow work happens on these threads, so the view never waits:
//
//   Sampler    owns the source; changes its rules and saves its packets
//   Reporter   keeps recent samples, and makes the reports for the time that is asked for
//   Resolver   asks DNS for names
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "tui/backend/backend.hpp"
#include "user/common/mailbox.hpp"
#include "user/model/source.hpp"

namespace weir::tui {

struct BackendSetup {
    std::unique_ptr<Source> source; ///< Null: there is only the history.
    Config config;                  ///< What an interface or file is being counted by.
    bool literal = false;
    std::optional<std::string> history_directory; ///< Else a followed sensor's own, if readable.
    std::size_t rows = sized_for_machine(std::size_t{1000}, 200); ///< In each list.
};

/// The result of one call of Source::next().
struct SourceUpdate {
    SamplePtr sample; ///< Null if there was none.
    SourceState state;
};

using ReporterMail =
    std::variant<SourceUpdate, Event, request::Window, request::Host, request::Pause, request::GoTo,
                 request::Step, request::Zoom, request::Play, request::Latest, request::SaveReport>;

/// To the view.
using Outbox = Mailbox<Update>;

/// Throws Error if there is a history directory and it cannot be read.
std::unique_ptr<Backend> open_backend(BackendSetup setup);

} // namespace weir::tui
