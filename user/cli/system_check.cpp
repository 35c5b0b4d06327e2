#include "user/cli/system_check.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <netinet/in.h>
#include <unistd.h>

#include "tui/terminal/terminal.hpp"
#include "user/attribution/owners/cgroup_hooks.hpp"
#include "user/cli/printer.hpp"
#include "user/common/machine.hpp"
#include "user/common/services.hpp"
#include "user/common/text.hpp"
#include "user/output/grid.hpp"
#include "user/sensor/notify/notice.hpp"
#include "user/source/kernel/kernel_support.hpp"
#include "user/source/link/hooks.hpp"

namespace weir::cli {
namespace {

constexpr const char* live = "Live counting";

struct Ability {
    std::string name;
    bool is_present = false;
    std::string detail; ///< What it is good for. If it is absent, why, and what to do.
};

struct HookUse {
    source::Hook hook;
    const char *name, *purpose;
};

constexpr std::array<HookUse, 3> hook_uses{{
    {source::Hook::xdp, "XDP",
     "It is the fastest hook for a mirror port, if the port's driver supports it."},
    {source::Hook::tc, "tc", "It is the best hook for what comes in to this host itself."},
    {source::Hook::socket, "Socket filter",
     "It counts outgoing packets, and incoming ones if no other hook can."},
}};

/// Whether weir can do what the configuration asks, given the hooks in the order of hook_uses.
Ability live_counting(const Config& config, std::span<const Ability> hooks, std::uint64_t bytes) {
    const auto has_any = [](auto some) { return std::ranges::any_of(some, &Ability::is_present); };
    if (!has_any(hooks))
        return {live, false, "It needs one of the three hooks below."};
    if (config.block != BLOCKING_OFF && !has_any(hooks.first(2)))
        return {live, false, "This configuration has `block floods`, which needs XDP or tc."};
    return {live, true,
            fmt::format("The kernel accepts this configuration, whose maps take at most {} MiB. "
                        "weir uses the best of the hooks that it has.",
                        (bytes >> 20) + 1)};
}

/// The first entry is live counting. The three hooks follow, unless BPF cannot be used at all.
std::vector<Ability> counting_abilities(const Config& config, source::Options options) {
    options.interfaces = {"none"}; // The programs are then built for live traffic, not for a file.
    try {
        source::Datapath datapath(std::make_shared<const Config>(config), options, 0, nullptr);
        std::vector<Ability> all;
        for (const HookUse& use : hook_uses) {
            const std::optional<std::string> obstacle = source::obstacle_to(use.hook, datapath);
            all.push_back({use.name, !obstacle, obstacle ? *obstacle + "." : use.purpose});
        }
        all.insert(all.begin(), live_counting(config, all, datapath.bytes()));
        return all;
    } catch (const Error& error) {
        return {{live, false, fmt::format("{}.", error.what())}};
    }
}

Ability naming_processes() {
    constexpr std::string_view needs =
        "Without the cgroup programs, --owners reads /proc and misses short connections. They need "
        "CAP_NET_ADMIN, a mounted cgroup2, and a kernel with CONFIG_DEBUG_INFO_BTF.";
    try {
        attribution::CgroupHooks::check_support();
        return {"Processes", true, "--owners can follow every socket."};
    } catch (const Error& error) {
        return {"Processes", false, fmt::format("{}. {}", error.what(), needs)};
    }
}

/// What weir reads from the files of the distribution.
std::vector<Ability> system_files() {
    const std::optional<std::string> authorities = sensor::system_authorities();
    const bool has_ports = !service_name(IPPROTO_TCP, 443).empty();
    const std::optional<std::string> no_terminal = tui::obstacle_to_drawing();
    return {
        {"Webhooks over TLS", authorities.has_value(),
         authorities
             ? fmt::format("They trust the authorities in {}.", *authorities)
             : "There is no list of certificate authorities. Install the package ca-certificates."},
        {"Names of ports", has_ports,
         has_ports ? "They come from /etc/services."
                   : "There is no /etc/services, so reports show ports as numbers, and expressions "
                     "must give them as numbers. On Debian, install the package netbase."},
        {"Terminal view", !no_terminal,
         no_terminal ? *no_terminal + "." : "`weir top` can draw on this type of terminal."},
    };
}

std::string machine_line() {
    const source::KernelName kernel = source::this_kernel();
    return fmt::format("Linux {} on {}: {} CPU{}, {} MiB of memory, pages of {} KiB",
                       printable(kernel.release), kernel.machine, usable_cpus(),
                       usable_cpus() == 1 ? "" : "s", usable_memory() >> 20,
                       sysconf(_SC_PAGESIZE) >> 10);
}

} // namespace

bool check_system(const Config& config, source::Options options) {
    constexpr std::size_t name_width = 18, indent = name_width + 5, width = 80;
    std::vector<Ability> abilities = counting_abilities(config, std::move(options));
    const bool can_count = abilities[0].is_present;
    if (can_count)
        abilities.push_back(naming_processes());
    std::ranges::move(system_files(), std::back_inserter(abilities));

    std::string text = machine_line() + "\n\n";
    for (const Ability& ability : abilities)
        text += fmt::format("{:{}} {:3} {}\n", ability.name, name_width,
                            ability.is_present ? "yes" : "NO",
                            output::wrapped(printable(ability.detail), width - indent, indent));
    print(text);
    for (const std::string& warning : source::kernel_warnings(source::this_kernel()))
        log_line("warning: " + warning);
    return can_count;
}

} // namespace weir::cli
