#pragma once

#include <string>
#include <vector>

#include "user/analysis/findings.hpp"
#include "user/model/sample.hpp"

namespace weir::detect {

/// Adds each sample's finding to one incident. It adds them as a window does, so that the incident
/// agrees with the list of suspects. A kind that must remember more derives from it.
class Tracker {
public:
    virtual ~Tracker() = default;

    /// The record's times and peak already include the finding. On the first call, its id is 0.
    virtual void add(Incident& record, Finding finding, const Sample& /*sample*/) {
        Counter traffic = record.traffic;
        for (const auto& [age, fresh] : finding.fresh)
            traffic += fresh;
        analysis::join(finding, record);
        static_cast<Finding&>(record) = std::move(finding);
        record.traffic = traffic;
    }

    /// Phrases such as "has gained syn", if an operator must hear of the incident again.
    [[nodiscard]] virtual std::vector<std::string> changes(const Incident& /*announced*/,
                                                           const Incident& /*record*/) const {
        return {};
    }

    /// Brings the record fully up to date, since an event is about to pass it on. Returns true if
    /// that event withdraws the advice that earlier ones gave.
    virtual bool prepare_event(Incident& /*record*/, const Sample& /*sample*/) { return false; }
};

} // namespace weir::detect
