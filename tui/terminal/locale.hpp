#pragma once

namespace weir::tui {

/// Sets a UTF-8 locale if the user's environment asks for one, and otherwise the C locale, since
/// weir draws only in UTF-8 or in ASCII. Call it before any thread starts.
void choose_locale();

} // namespace weir::tui
