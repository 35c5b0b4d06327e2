#pragma once

#include <memory>
#include <string>

#include "tests/tools/packet.hpp"

namespace weir::traffic {

/// Where packets go. Both members throw Error.
class Sink {
public:
    virtual ~Sink() = default;
    virtual void put(Duration time, const Frame& frame) = 0;
    virtual void flush() = 0;
};

/// A pcap file, or standard output for "-". Time 0 is written as `origin`.
std::unique_ptr<Sink> open_capture(const std::string& path, Time origin, unsigned snaplen);

/// A packet socket. A frame for which the link has no room is sent again, so counts are exact.
std::unique_ptr<Sink> open_link(const std::string& interface);

} // namespace weir::traffic
