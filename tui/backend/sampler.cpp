#include "tui/backend/sampler.hpp"

#include <fmt/format.h>

#include "filters/rules.hpp"
#include "user/common/entry_of.hpp"
#include "user/common/text.hpp"
#include "user/ipc/sensor_source.hpp"

namespace weir::tui {
namespace {

using Kind = Status::Kind;

/// In a flood the recorder holds only a moment, so saving goes on this long to catch a quiet host.
constexpr auto saving_time = std::chrono::seconds(3);

constexpr std::size_t most_waiting_orders = 16;

/// Reads "EXPR", which is its own label, or "LABEL=EXPR". Throws filters::ExpressionError.
FilterLine typed_line(const std::string& text) {
    const auto parts = filters::split_label(std::string(trimmed(text)));
    const std::string label(trimmed(parts.first));
    const std::string expression(trimmed(parts.second));
    if (expression.empty())
        throw filters::ExpressionError("the expression is empty");
    if (label.empty())
        throw filters::ExpressionError("the label is empty");
    return {label, expression, "weir top"};
}

void remove_typed_line(Config& config, const std::string& label) {
    const auto set = std::ranges::find(config.sets, typed_set, &FilterSet::name);
    if (set == config.sets.end())
        return;
    std::erase_if(set->lines, [&](const FilterLine& line) { return line.label == label; });
    if (set->lines.empty())
        config.sets.erase(set);
}

/// The line takes the place of any with its label. Throws Error if there is no room.
void add_typed_line(Config& config, const FilterLine& line) {
    remove_typed_line(config, line.label);
    std::size_t lines = 0;
    for (const FilterSet& set : config.sets)
        lines += set.lines.size();
    if (lines >= max_expressions)
        throw Error(fmt::format("there are {} expressions already, which is the limit", lines));
    entry_of(config.sets, &FilterSet::name, std::string(typed_set)).lines.push_back(line);
}

} // namespace

Sampler::Sampler(BackendSetup setup, Mailbox<ReporterMail>& reporter, Outbox& outbox)
    : setup_(std::move(setup)), source_(std::move(setup_.source)), reporter_(reporter),
      outbox_(outbox) {
    for (const std::string& line : source_->greeting())
        reporter_.post(Event{std::chrono::system_clock::now(), KnownKind("start"), line});
}

Sampler::~Sampler() {
    finish_saving();
}

void Sampler::allow(int samples) {
    if (credit_.fetch_add(samples) == 0)
        inbox_->ring();
}

void Sampler::work() {
    if (credit_ > 0 && !source_->finished())
        read();
    else
        inbox_->wait();
    if (saver_ && (saver_->full() || std::chrono::steady_clock::now() >= saving_ends_))
        finish_saving();

    for (Order& order : inbox_->take()) {
        if (orders_.size() < most_waiting_orders)
            orders_.push_back(std::move(order));
        else
            outbox_.post(Status{Kind::refused, "an earlier expression is still being compiled"});
    }
    advance_orders();
}

void Sampler::read() {
    Source& source = *source_;
    Wait wait{.interrupt_fd = inbox_->fd()};
    if (saver_)
        wait.pump = [this] { saver_->follow(); };
    std::optional<Sample> sample = source.next(wait);

    const auto* sensor = dynamic_cast<const ipc::SensorSource*>(&source);
    SourceUpdate update{.state = {.connected = sensor == nullptr || sensor->connected(),
                                  .finished = source.finished(),
                                  .progress = source.progress()}};
    if (sample) {
        update.sample = std::make_shared<const Sample>(std::move(*sample));
        --credit_;
    }
    reporter_.post(std::move(update), [](const ReporterMail& unread) {
        const auto* earlier = std::get_if<SourceUpdate>(&unread);
        return earlier != nullptr && !earlier->sample;
    });
}

void Sampler::advance_orders() {
    if (task_.is_ready()) {
        try {
            task_.finish();
        } catch (const std::exception& error) {
            const bool typed = std::holds_alternative<request::AddLine>(orders_.front());
            outbox_.post(Status{typed ? Kind::refused : Kind::failure, reason_of(error)});
        }
        orders_.pop_front();
    }
    if (!orders_.empty() && !task_.is_busy())
        std::visit([this](const auto& order) { begin(order); }, orders_.front());
}

void Sampler::begin(const request::AddLine& order) {
    begin_edit([order, literal = setup_.literal, finished = source_->finished()](Config& config) {
        const FilterLine line = typed_line(order.text);
        const auto warnings = filters::review(line.expression, {.literal = literal});
        if (finished)
            throw Error("the file has been read to its end: start again with -e LABEL=EXPR");
        add_typed_line(config, line);
        std::string text = "Counting " + line.expression;
        for (const std::string& warning : warnings)
            text += "; but " + warning;
        return Status{Kind::counting, text, line.label};
    });
}

void Sampler::begin(const request::RemoveLine& order) {
    begin_edit([order](Config& config) {
        remove_typed_line(config, order.label);
        return Status{Kind::done, "Stopped counting " + order.label};
    });
}

void Sampler::begin(const request::SavePackets& order) {
    task_.start([this, order, ring = source_->recorder(), literal = setup_.literal] {
        if (!ring)
            throw Error("this source keeps no packets");
        return [this, order, ring, wanted = packet_test_for(order.subject, literal)] {
            start_saving({ring, order.subject.name, wanted}, order.subject.name);
        };
    });
}

void Sampler::begin_edit(std::function<Status(Config&)> edit) {
    task_.start([this, edit = std::move(edit), source = source_, config = setup_.config]() mutable {
        const Status answer = edit(config);
        const auto edited = std::make_shared<const Config>(config);
        return [this, answer, edited, commit = source->prepare(edited)] {
            commit();
            setup_.config = *edited;
            outbox_.post(answer);
        };
    });
}

void Sampler::start_saving(PacketSaver saver, const std::string& subject) {
    finish_saving();
    saver_.emplace(std::move(saver));
    if (source_->kind() == SourceKind::file) {
        finish_saving();
        return;
    }
    saving_ends_ = std::chrono::steady_clock::now() + saving_time;
    outbox_.post(Status{Kind::note, fmt::format("Gathering packets of {} for {} s…", subject,
                                                saving_time.count())});
}

void Sampler::finish_saving() {
    if (!saver_)
        return;
    try {
        const Event saved = saver_->finish();
        outbox_.post(Status{Kind::done, "Saved " + saved.text + " to " + saved.file});
        reporter_.post(saved);
    } catch (const Error& error) {
        outbox_.post(Status{Kind::failure, error.what()});
    }
    saver_.reset();
}

} // namespace weir::tui
