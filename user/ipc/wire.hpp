// What is said on a sensor's socket.
//
// A viewer sends one Request and nothing more. The sensor answers with messages: a greeting, and
// then samples, each preceded by its configuration and its devices if those are new. Both ends are
// on one machine, so numbers are in its byte order.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "user/model/sample.hpp"

namespace weir::ipc {

inline constexpr std::uint32_t magic = 0x72696577; // "weir"

/// Raise it with every change to a message, or to a struct that is sent as plain bytes.
inline constexpr std::uint32_t version = 16;

/// The sensor may hold one encoded sample for each viewer, so their number bounds its memory.
inline constexpr std::size_t max_viewers = 32;
/// Greeting::replayed has this value if the sensor has no room for another viewer.
inline constexpr std::uint64_t no_room = ~std::uint64_t{0};

inline constexpr std::size_t max_message_size = std::size_t{512} << 20;

struct Request {
    std::uint32_t magic = ipc::magic;
    std::uint32_t version = ipc::version;
    std::uint64_t replay_ms = 0; ///< How much of the past to begin with.
};

/// The start of the sensor's answer; the same in every version.
struct Greeting {
    std::uint32_t magic = ipc::magic;
    std::uint32_t version = ipc::version;
    std::uint64_t replayed = 0; ///< How many of the samples that follow are from the past.
};

class Encoder {
public:
    static void add(const Greeting& greeting, std::string& out);
    void add(const Sample& sample, std::string& out);

private:
    ConfigPtr config_;
    DevicesPtr devices_;
};

/// Turns the sensor's bytes, in pieces of any size, back into samples.
class Decoder {
public:
    /// Throws Error if the peer is no sensor, or speaks another version.
    void feed(std::string_view bytes);
    /// The next sample, if all of it is there. Throws Error if it makes no sense. The databases of
    /// a new configuration are yet to be loaded.
    std::optional<Sample> next();

    [[nodiscard]] const std::optional<Greeting>& greeting() const { return greeting_; }

private:
    std::string buffer_;
    std::size_t consumed_ = 0;
    std::optional<Greeting> greeting_;
    ConfigPtr config_;
    DevicesPtr devices_;
};

} // namespace weir::ipc
