#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "filters/compiler.hpp"
#include "user/recorder/ring_reader.hpp"

namespace weir::recorder {

/// Runs a tcpdump expression on recorded packets, for which the kernel has set no mark.
class ExpressionMatcher {
public:
    ExpressionMatcher(std::string expression, bool literal);

    bool operator()(const RecordedPacket& packet);

private:
    const std::optional<filters::Classifier>& classifier_for(int data_link);

    filters::Rules rules_;
    bool literal_;
    std::map<int, std::optional<filters::Classifier>> classifiers_;
    std::vector<counter> slots_;
    std::vector<std::uint8_t> copy_;
};

} // namespace weir::recorder
