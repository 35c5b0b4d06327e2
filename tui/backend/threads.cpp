#include "tui/backend/threads.hpp"

#include <thread>

#include "tui/backend/reporter.hpp"
#include "tui/backend/resolver.hpp"
#include "tui/backend/sampler.hpp"

namespace weir::tui {
namespace {

/// Runs until asked to stop. A failure goes to the view, which ends with its message.
std::jthread start_worker(auto& worker, auto& inbox, Outbox& outbox) {
    return std::jthread([&worker, &inbox, &outbox](const std::stop_token& stop) {
        const std::stop_callback wake(stop, [&inbox] { inbox.ring(); });
        try {
            while (!stop.stop_requested())
                worker.work();
        } catch (const std::exception&) {
            outbox.post(std::current_exception());
        }
    });
}

Origin origin_of(const Source* source) {
    if (source == nullptr)
        return Origin::history;
    if (source->kind() == SourceKind::file)
        return Origin::file;
    return source->kind() == SourceKind::sensor ? Origin::sensor : Origin::interface;
}

class ThreadedBackend final : public Backend {
public:
    explicit ThreadedBackend(BackendSetup setup)
        : resolver_(outbox_), reporter_(setup, origin_of(setup.source.get()), *outbox_,
                                        [this](int samples) { sampler_->allow(samples); }) {
        if (setup.source) {
            sampler_.emplace(std::move(setup), reporter_.inbox, *outbox_);
            sampling_ = start_worker(*sampler_, sampler_->inbox(), *outbox_);
        }
        reporting_ = start_worker(reporter_, reporter_.inbox, *outbox_);
    }

    [[nodiscard]] int fd() const override { return outbox_->fd(); }
    std::vector<Update> updates() override { return outbox_->take(); }

    void send(Request request) override {
        std::visit([this](auto& each) { route(std::move(each)); }, request);
    }

private:
    void route(request::LookUp request) { resolver_.look_up(std::move(request.addresses)); }

    template <typename Request>
    void route(Request request) {
        if constexpr (!std::is_constructible_v<Sampler::Order, Request>)
            reporter_.inbox.post(std::move(request));
        else if (sampler_)
            sampler_->inbox().post(std::move(request));
    }

    std::shared_ptr<Outbox> outbox_ = std::make_shared<Outbox>();
    Resolver resolver_;
    Reporter reporter_;
    std::optional<Sampler> sampler_;
    std::jthread sampling_, reporting_;
};

} // namespace

void prepare_config(Config& config) {
    config.recording = {.everything = true};
}

std::unique_ptr<Backend> open_backend(BackendSetup setup) {
    return std::make_unique<ThreadedBackend>(std::move(setup));
}

} // namespace weir::tui
