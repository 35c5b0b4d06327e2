#include <optional>
#include <string>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <fmt/format.h>
#include <unistd.h>

#include "user/common/disk.hpp"
#include "user/common/error.hpp"
#include "user/version/version.hpp"
#include "user/web/site.hpp"

namespace weir::web {
namespace {

void add_folder(CLI::App& app, const char* names, std::string& folder, const char* help) {
    const auto take = [name = std::string(names, std::strcspn(names, ",")),
                       &folder](const CLI::results_t& words) {
        folder = words.back();
        if (folder.empty())
            throw UsageError(fmt::format("{} needs the name of a folder", name));
        return true;
    };
    // Were the value required, CLI11 would take the option after an empty "--www=" for it.
    app.add_option(names, CLI::callback_t(take), help)
        ->expected(0, 1)
        ->take_last()
        ->option_text("DIR");
}

/// Nothing if the help or the version was asked for, and has been printed.
std::optional<SiteOptions> parse_report_arguments(int argc, char** argv) {
    SiteOptions options;
    CLI::App app("Builds graphs and static HTML pages from a sensor's history.\n", "weir report");
    app.footer("Each run adds the new periods to the baselines, which outlast the history.\n"
               "Run it every period or so; weir-report.timer does.");
    app.get_formatter()->column_width(26);
    app.allow_extras();
    app.set_help_flag("-h,--help", "Print this and exit");
    add_folder(app, "-o,--out", options.history,
               "The sensor's folder, or a copy of it (/var/lib/weir)");
    add_folder(app, "--www", options.pages, "Where the pages go (DIR/www)");
    add_folder(app, "--rrd", options.baselines, "Where the baselines are kept (DIR/rrd)");
    app.add_flag("--redraw", options.redraw, "Draw every page, not only those that are due");
    app.set_version_flag("--version", version_line, "Print the version and exit");
    try {
        app.parse(argc, argv);
    } catch (const CLI::Success& request) {
        app.exit(request);
        return std::nullopt;
    } catch (const CLI::ParseError& error) {
        throw UsageError(fmt::format("{}; see weir report --help", error.what()));
    }
    for (const std::string& word : app.remaining())
        if (word != "--")
            throw UsageError(
                fmt::format("report does not take \"{}\"; see weir report --help", word));

    if (options.pages.empty())
        options.pages = options.history + "/www";
    if (options.baselines.empty())
        options.baselines = options.history + "/rrd";
    return options;
}

void run_report(const SiteOptions& options) {
    try {
        update_site(options);
    } catch (const DiskFullError& error) {
        throw Error(fmt::format("{}; the disk is nearly full, and the rest of it is kept for the "
                                "sensor. Free some space, lower history_limit, or put --www and "
                                "--rrd on another disk",
                                error.what()));
    }
    if (isatty(STDERR_FILENO) != 0)
        log_line(fmt::format("the pages begin at {}/index.html", options.pages));
}

} // namespace
} // namespace weir::web

int main(int argc, char** argv) {
    try {
        if (const auto options = weir::web::parse_report_arguments(argc, argv))
            weir::web::run_report(*options);
        return 0;
    } catch (const weir::UsageError& error) {
        weir::log_line(error.what());
        return 2;
    } catch (const std::exception& error) {
        weir::log_line(error.what());
        return 1;
    }
}
