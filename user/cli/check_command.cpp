#include <fmt/core.h>

#include "filters/compiler.hpp"
#include "user/cli/options.hpp"
#include "user/cli/terminal.hpp"
#include "user/common/error.hpp"
#include "user/common/text.hpp"

namespace weir {
namespace {

std::string counted(std::size_t number, std::string_view thing) {
    return fmt::format("{} {}{}", number, thing, number == 1 ? "" : "s");
}

/// Valid expressions can still be too much for the kernel when taken together.
std::vector<filters::Piece> compile_expressions(const Config& config, bool literal) {
    filters::Rules rules{.selector = config.selector};
    for (const FilterSet& set : config.sets) {
        rules.sets.emplace_back();
        for (const FilterLine& line : set.lines)
            rules.sets.back().push_back(line.expression);
    }
    try {
        return filters::Classifier(rules, {.literal = literal}).emit(XDP_PASS);
    } catch (const filters::ExpressionError& error) {
        throw UsageError(fmt::format("cannot compile the expressions: {}", error.what()));
    }
}

} // namespace

int check_command(const Options& options) {
    const Config config = read_configuration(options);
    for (const std::string& warning : config.warnings)
        log_line("warning: " + warning);

    const std::vector<filters::Piece> pieces = compile_expressions(config, options.probe.literal);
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
    return 0;
}

} // namespace weir
