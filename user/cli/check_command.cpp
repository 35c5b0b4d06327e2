#include <fmt/format.h>

#include "filters/compiler.hpp"
#include "user/cli/options.hpp"
#include "user/cli/printer.hpp"
#include "user/cli/system_check.hpp"
#include "user/common/error.hpp"
#include "user/common/text.hpp"
#include "user/sensor/notify/notice.hpp"
#include "user/source/kernel/settings.hpp"

namespace weir::cli {
namespace {

std::string counted(std::size_t number, std::string_view thing) {
    return fmt::format("{} {}{}", number, thing, number == 1 ? "" : "s");
}

/// Valid expressions can still be too much for the kernel when taken together.
std::vector<filters::Piece> compile_expressions(const Config& config, bool literal) {
    try {
        return filters::Classifier(source::rules_of(config), {.literal = literal}).emit({XDP_PASS});
    } catch (const filters::ExpressionError& error) {
        throw UsageError(fmt::format("cannot compile the expressions: {}", error.what()));
    }
}

/// An empty file does this, and that is more often an accident than a wish.
bool counts_only_totals(const Config& config) {
    const FixedFilters& fixed = config.fixed;
    return config.sets.empty() && config.selector.empty() && config.triggers.empty() &&
           !config.needs_flows() && !config.irc &&
           !(fixed.protocols || fixed.tcp_ports || fixed.range || fixed.cast || fixed.sizes);
}

/// Returns whether every receiver took it.
bool send_test(const Config& config) {
    if (config.receivers.empty())
        throw UsageError("--notify has nobody to send to; add a line such as: notify "
                         "\"https://hooks.example.org/weir\"");
    const sensor::Notice test{
        {std::chrono::system_clock::now(), "test", "this is a test of weir's notices"},
        config.sysname};
    bool all = true;
    for (const Receiver& receiver : config.receivers) {
        const std::optional<sensor::Failure> failure = sensor::send(receiver, test);
        if (failure)
            log_line(fmt::format("cannot notify {}: {}", receiver.name, failure->reason));
        else
            print(fmt::format("sent a test to {}\n", receiver.name));
        all &= !failure;
    }
    return all;
}

} // namespace

int check_command(const Options& options) {
    const Config config = read_configuration(options);
    for (const std::string& warning : config.warnings)
        log_line("warning: " + warning);
    if (config.warnings.empty() && counts_only_totals(config))
        log_line("note: this configuration turns nothing on, so only totals will be counted");

    const std::vector<filters::Piece> pieces = compile_expressions(config, options.source.literal);
    for (std::size_t i = 0; options.disassemble && i < pieces.size(); ++i)
        print(fmt::format("; program {} of {}\n{}\n", i + 1, pieces.size(),
                          filters::disassemble(pieces[i])));

    std::size_t lines = 0;
    for (const FilterSet& set : config.sets)
        lines += set.lines.size();
    print(fmt::format(
        "{}: ok, {} in {}, {}{}\n", printable(config_path_for(options).value_or("built-in")),
        counted(lines, "expression"), counted(config.sets.size(), "set"),
        counted(config.triggers.size(), "trigger"),
        config.warnings.empty() ? "" : ", " + counted(config.warnings.size(), "warning")));
    const bool can_count = !options.system || check_system(config, options.source);
    const bool has_notified = !options.notify || send_test(config);
    return can_count && has_notified ? 0 : 1;
}

} // namespace weir::cli
