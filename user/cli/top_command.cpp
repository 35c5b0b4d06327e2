#include <unistd.h>

#include "tui/backend/threads.hpp"
#include "tui/run.hpp"
#include "user/cli/options.hpp"
#include "user/common/error.hpp"

namespace weir::cli {
namespace {

/// With -o and no sensor to follow, the history is all that was asked for.
bool wants_only_history(const Options& options) {
    return options.out_directory && !options.needs_own_source && !sensor_for(options);
}

} // namespace

int top_command(const Options& options) {
    if (isatty(STDOUT_FILENO) == 0)
        throw UsageError("`weir top` needs a terminal; for a pipe or a file, use `weir dump`");

    tui::BackendSetup setup{.literal = options.source.literal,
                            .history_directory = options.out_directory};
    setup.rows = options.top.value_or(setup.rows);
    if (!wants_only_history(options))
        setup.source = source_for(options, [&](Config& config) {
            tui::prepare_config(config);
            config.names = config.names.value_or(true);
            if (!config.owners)
                config.owners = source::watches_own_traffic(options.source);
            setup.config = config;
        });

    Signals signals = tui::view_signals();
    tui::run(*tui::open_backend(std::move(setup)), signals);
    return 0;
}

} // namespace weir::cli
