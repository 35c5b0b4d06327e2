#pragma once

#include "user/analysis/keys.hpp"
#include "user/model/attribution.hpp"

namespace weir::analysis {

/// Keeps the `keep` heaviest flows. The others are added up by site and process, into at most as
/// many entries without a flow.
Attributions thinned(const Attributions& all, std::size_t keep);

/// The sum of samples' attributions, in bounded memory.
class AttributionStore {
public:
    /// `rows` are the window's flows before this sample. When a flow first gets a site or a
    /// process, its earlier traffic is taken from there and credited too.
    void add(const Attributions& more, const FlowTable& rows, std::size_t limit);

    /// A flow comes once for each site or process that it has had. Some have a key of zeros.
    void each(const auto& visit) const {
        std::ranges::for_each(current_.entries(), visit);
        std::ranges::for_each(closed_, visit);
    }

    [[nodiscard]] std::size_t size() const { return current_.size() + closed_.size(); }
    [[nodiscard]] std::span<const std::string> sites() const { return sites_.entries(); }
    [[nodiscard]] std::span<const Process> processes() const { return processes_.entries(); }

private:
    void add_flow(const Attribution& more, const FlowTable& rows);

    SiteTable sites_;
    ProcessTable processes_;
    TableOf<flow_key, Attribution, &Attribution::flow> current_;
    std::vector<Attribution> closed_;
    bool is_thinned_ = false;
};

} // namespace weir::analysis
