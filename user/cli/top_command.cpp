#include <unistd.h>

#include "tui/run.hpp"
#include "tui/terminal/locale.hpp"
#include "user/cli/options.hpp"
#include "user/common/error.hpp"
#include "user/incidents/incidents.hpp"
#include "user/ipc/sensor_source.hpp"

namespace weir::cli {

int top_command(const Options& options) {
    if (isatty(STDOUT_FILENO) == 0)
        throw UsageError("`weir top` needs a terminal; for a pipe or a file, use `weir dump`");

    tui::choose_locale();
    tui::BackendSetup setup{.literal = options.source.literal,
                            .history_directory = options.out_directory};
    setup.rows = options.top.value_or(setup.rows);
    // With -o and no source named or sensor running, the history is all that is shown.
    if (const auto socket = sensor_for(options)) {
        setup.source = ipc::connect_to_sensor(*socket);
    } else if (!options.out_directory || needs_own_source(options)) {
        Config config = configuration_for(options);
        config.recording = {.everything = true}; // So that any row can be saved as a pcap.
        config.names = config.names.value_or(true);
        if (!config.owners)
            config.owners = source::watches_own_traffic(options.source);
        setup.source = incidents::with_incidents(
            own_source_for(options, std::make_shared<const Config>(config)), true);
        setup.config = std::move(config);
    }
    tui::run(std::move(setup));
    return 0;
}

} // namespace weir::cli
