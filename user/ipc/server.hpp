#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <thread>

#include "user/analysis/recent.hpp"
#include "user/analysis/sample_job.hpp"
#include "user/common/mailbox.hpp"
#include "user/ipc/unix_socket.hpp"

namespace weir::ipc {

/// Serves a sensor's recent samples, on a thread of its own. A viewer is only a position among
/// those samples, so a slow one holds nothing up; if its position expires, it is dropped.
class SampleServer {
public:
    /// Throws SystemError, as Listener does.
    explicit SampleServer(const std::string& path);
    SampleServer(const SampleServer&) = delete;
    SampleServer& operator=(const SampleServer&) = delete;
    ~SampleServer();

    void publish(SamplePtr sample);

private:
    struct Viewer;
    struct Published {
        std::deque<SamplePtr> samples;
        std::uint64_t end = 0; ///< The number of the sample to come.
        bool closing = false;
    };

    void serve();

    Listener listener_;
    analysis::RecentSamples recent_; ///< The thread sees these two only through `mail_`.
    std::uint64_t end_ = 0;
    Mailbox<Published> mail_;
    std::thread thread_;
    analysis::SampleJob keeping_; ///< Packs and thins the recent samples.
};

} // namespace weir::ipc
