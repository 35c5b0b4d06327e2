// What the viewer's threads say to each other.
#pragma once

#include "tui/backend/backend.hpp"
#include "user/common/mailbox.hpp"
#include "user/model/sample.hpp"

namespace weir::tui {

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

} // namespace weir::tui
