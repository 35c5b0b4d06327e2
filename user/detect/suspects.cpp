#include "user/detect/suspects.hpp"

#include "user/analysis/findings.hpp"
#include "user/detect/scan/estimates.hpp"

namespace weir::detect {

std::vector<Finding> find_suspects(const analysis::Window& window, const ReportRequest& request,
                                   const std::function<const analysis::HostGraph&()>& graph,
                                   std::size_t most) {
    const Findings& findings = window.findings();
    std::vector<Finding> suspects = request.of_bursts ? findings.bursts : findings.all;
    if (findings.partial)
        analysis::add_findings(suspects, estimate_scans(graph(), request, findings.all));
    std::erase_if(suspects, [&](const Finding& suspect) {
        return request.host && !suspect.network.overlaps(*request.host);
    });
    for (Finding& suspect : suspects)
        if (suspect.kind->describe != nullptr)
            suspect.kind->describe(suspect, *window.counters.config(), window.counters.home());

    std::ranges::sort(suspects, [](const Finding& left, const Finding& right) {
        return std::tie(right.count, left.network, left.kind->name) <
               std::tie(left.count, right.network, right.kind->name);
    });
    suspects.resize(std::min(suspects.size(), most));
    return suspects;
}

std::vector<Finding> estimate_findings(const Sample& sample) {
    analysis::Window window;
    window.add(sample);
    const ReportRequest request{.suspects = sample.config->suspects,
                                .trusted = sample.config->trusted};
    return estimate_scans(analysis::HostGraph(window.store()), request, sample.findings.all);
}

} // namespace weir::detect
