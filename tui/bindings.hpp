// What each key does. The help is drawn from the same table.
#pragma once

#include "tui/session.hpp"

namespace weir::tui {

struct Binding {
    std::u32string keys;
    const char* shown; ///< The keys as the help writes them.
    const char* meaning;
    void (*act)(Session& session, Key pressed);
};

struct BindingGroup {
    const char* title;
    std::vector<Binding> bindings;
};

extern const std::array<BindingGroup, 4> binding_groups;

/// Does what a key means just now: in the help, at a prompt, or in a view.
void press(Session& session, Key pressed);

} // namespace weir::tui
