#include "user/attribution/owners/unit.hpp"

#include <filesystem>

#include "user/common/text.hpp"

namespace weir::attribution {
namespace {

/// Runtimes name a container's cgroup "RUNTIME-ID.scope", or just "ID" under a folder of theirs.
std::string container_in(std::string_view name, std::string_view parent) {
    constexpr std::size_t whole_id = 64, shown_id = 12;
    if (constexpr std::string_view lxc = "lxc.payload."; name.starts_with(lxc))
        return "lxc-" + std::string(name.substr(lxc.size()));
    if (parent == "lxc" && !name.empty()) // Proxmox's layout is /lxc/101/ns/...
        return "lxc-" + std::string(name);
    if (name.starts_with("systemd-nspawn@") || name.starts_with("machine-"))
        return std::string(name);
    name = name.substr(0, name.rfind(".scope"));
    const std::size_t id = name.find_last_not_of("0123456789abcdef") + 1;
    if (name.size() - id != whole_id)
        return "";
    const std::string start(name.substr(0, id + shown_id));
    return id > 0 ? start : (parent == "docker" ? "docker-" : "container-") + start;
}

} // namespace

std::string unit_of(std::string_view path) {
    std::string unit, parent;
    for (const std::filesystem::path& part : std::filesystem::path(path)) {
        if (const std::string container = container_in(part.native(), parent); !container.empty())
            return printable(container);
        if (part.extension() == ".service" || part.extension() == ".scope")
            unit = part;
        parent = part;
    }
    return printable(unit);
}

} // namespace weir::attribution
