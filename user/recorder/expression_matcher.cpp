#include "user/recorder/expression_matcher.hpp"

#include <pcap/dlt.h>

#include "user/source/open.hpp"

namespace weir::recorder {

ExpressionMatcher::ExpressionMatcher(std::string expression, bool literal)
    : rules_{.selector = std::move(expression)}, literal_(literal) {
    classifier_for(DLT_EN10MB); // The only kind that an interface records.
}

bool ExpressionMatcher::operator()(const RecordedPacket& packet) {
    const auto input = source::filter_input_of(packet.header, packet.bytes, literal_, copy_);
    const auto& classifier = classifier_for(input.data_link);
    return classifier && classifier->classify(input.frame, slots_).selected;
}

const std::optional<filters::Classifier>& ExpressionMatcher::classifier_for(int data_link) {
    const auto [entry, added] = classifiers_.try_emplace(data_link);
    if (!added)
        return entry->second;
    try {
        const filters::Dialect dialect{data_link, literal_};
        slots_.resize(
            std::max(slots_.size(), entry->second.emplace(rules_, dialect).counter_slots()));
    } catch (const filters::ExpressionError&) {
        // The expression is not valid for this link type, so it matches none of these packets.
        entry->second.reset();
    }
    return entry->second;
}

} // namespace weir::recorder
