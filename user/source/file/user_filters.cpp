#include "user/source/file/user_filters.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

#include "user/common/text.hpp"
#include "user/source/file/link_type.hpp"
#include "user/source/kernel/settings.hpp"

namespace weir::source {
namespace {

/// Makes the expressions that are invalid for this link type match nothing, and returns a warning.
std::optional<std::string> disable_invalid_expressions(Config& config,
                                                       const filters::Dialect& dialect,
                                                       const std::string& link_name) {
    std::string first;
    std::vector<std::string> others;
    const auto check = [&](std::string& expression, const std::string& subject) {
        try {
            if (!expression.empty())
                filters::review(expression, dialect);
        } catch (const filters::ExpressionError& error) {
            if (first.empty())
                first = fmt::format("{} (\"{}\") matches nothing on link type {}: {}", subject,
                                    expression, link_name, error.what());
            else
                others.push_back(subject);
            expression = "len = 0 and len = 1";
        }
    };
    check(config.selector, "the expression");
    for (FilterSet& set : config.sets)
        for (FilterLine& line : set.lines)
            check(line.expression, set.name + "." + line.label);
    for (std::string& mark : config.recording.marks)
        check(mark, "a capture filter");
    if (!others.empty())
        first += "; nor does " + alternatives(others);
    return first.empty() ? std::nullopt : std::optional(first);
}

// About a millisecond's work, which dwarfs the cost of waking the thread.
constexpr std::size_t batch_frames = 8192;
constexpr std::size_t batch_bytes = std::size_t{1} << 20;

} // namespace

FilterChain user_filters_for(const Config& config, std::uint16_t link_type, bool literal,
                             std::vector<std::string>& warnings) {
    const filters::Dialect dialect{.link_type = data_link_of(link_type), .literal = literal};
    Config usable = config;
    if (link_type != link_ethernet) {
        const auto warning =
            disable_invalid_expressions(usable, dialect, link_type_name(link_type));
        if (warning && is_decodable(link_type)) // An undecodable type has its own warning.
            warnings.push_back(*warning);
    }
    try {
        return {{rules_of(usable), dialect}, Memory::user, 1};
    } catch (const filters::ExpressionError& error) {
        throw UsageError(error.what());
    }
}

FilterThread::FilterThread(const FilterChain& filters)
    : filters_(filters), reach_(filters.classifier().reach()),
      worker_([this](Batch* batch) { classify(*batch); }) {
    for (Batch& batch : batches_)
        batch.bytes.resize(batch_bytes + reach_ + FRAME_TAG_BYTES_MASK);
}

void FilterThread::add(filters::FrameView frame) {
    Batch& batch = batches_[filling_];
    frame.captured = std::min(frame.captured, reach_ + frame.tag_bytes);
    std::uint8_t* copy = batch.bytes.data() + batch.used;
    std::memcpy(copy, frame.data, frame.captured);
    frame.data = copy;
    batch.frames.push_back(frame);
    batch.used += frame.captured;
    if (batch.frames.size() < batch_frames && batch.used < batch_bytes)
        return;

    worker_.wait_until_idle();
    worker_.offer(&batch, 1);
    filling_ ^= 1;
}

void FilterThread::finish() {
    worker_.wait_until_idle();
    classify(batches_[filling_]);
}

void FilterThread::classify(Batch& batch) const {
    // These are copied, since the originals share cache lines with what the other thread writes.
    const filters::Classifier classifier = filters_.classifier();
    const std::span<counter> slots = filters_.counters(0);
    for (const filters::FrameView& frame : batch.frames)
        classifier.classify(frame, slots);
    batch.frames.clear();
    batch.used = 0;
}

} // namespace weir::source
