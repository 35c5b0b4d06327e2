// Each rule and route has a line of its own, and no other line has the word "drop" or "route". When
// the sensor dies, packaging/weir.service relies on that to take the rules out.
#include "user/sensor/block/rule_files.hpp"

#include <sstream>

#include <fmt/format.h>

namespace weir::sensor {
namespace {

/// Routers keep Flowspec in scarce memory, and some have room for only a few thousand routes.
constexpr std::size_t most_routes = 1000;

constexpr std::string_view preamble =
    "# The rules of the open floods. weir replaces this file whenever they change.\n";

void for_each_line(const std::string& text, const auto& visit) {
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);)
        visit(line);
}

} // namespace

// The table is named first, since nft refuses to delete one that does not exist. The priority is
// before that of reassembly, so that rules for fragments work. The sensor does not see what the
// host sends to itself, and so could not spare it.
std::string nft_file(std::span<const IncidentPtr> floods) {
    std::string rules;
    for (const IncidentPtr& flood : floods)
        for_each_line(flood->filter.nft, [&](const std::string& rule) {
            rules += fmt::format("\t\t{} counter drop comment \"incident {}\"\n",
                                 rule.substr(0, rule.rfind(' ')), flood->id);
        });
    return fmt::format("{}table inet weir\n"
                       "delete table inet weir\n"
                       "table inet weir {{\n"
                       "\tchain floods {{\n"
                       "\t\ttype filter hook prerouting priority -450; policy accept;\n"
                       "\t\tiif lo accept\n"
                       "{}\t}}\n"
                       "}}\n",
                       preamble, rules);
}

std::string flowspec_file(std::span<const IncidentPtr> floods) {
    std::string text(preamble);
    std::size_t routes = 0;
    for (const int version : {4, 6}) {
        text += fmt::format("flow{0} table weir{0};\n"
                            "protocol static weir_floods{0} {{\n"
                            "\tflow{0} {{ table weir{0}; }};\n",
                            version);
        for (const IncidentPtr& flood : floods)
            for_each_line(flood->filter.flowspec, [&](const std::string& route) {
                if (flood->network.address.version == version && ++routes <= most_routes)
                    text += fmt::format("\t{} # incident {}\n", route, flood->id);
            });
        text += "}\n";
    }
    if (routes > most_routes)
        text += fmt::format("# {} more were left out, since the limit is {}.\n",
                            routes - most_routes, most_routes);
    return text;
}

} // namespace weir::sensor
