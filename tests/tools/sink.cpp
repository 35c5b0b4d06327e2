#include "tests/tools/sink.hpp"

#include <algorithm>
#include <thread>
#include <vector>

#include <fcntl.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <sys/socket.h>

#include "user/common/error.hpp"
#include "user/common/fd.hpp"
#include "user/common/file.hpp"

namespace weir::traffic {
namespace {

class CaptureSink : public Sink {
public:
    CaptureSink(const std::string& path, Time origin, unsigned snaplen)
        : path_(path), origin_(origin), snaplen_(snaplen),
          file_(path == "-" ? dup(STDOUT_FILENO)
                            : open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
        if (!file_)
            throw SystemError("cannot create " + path);
        append<std::uint32_t>({0xa1b2c3d4});
        append<std::uint16_t>({2, 4});
        append<std::uint32_t>({0, 0, snaplen, 1});
    }

    void put(Duration time, const Frame& frame) override {
        const auto micros = (origin_ + time).time_since_epoch().count() / 1000;
        const unsigned kept = std::min(frame.size, snaplen_);
        const std::size_t head = std::min<std::size_t>(kept, frame.head.size());
        append<std::uint32_t>({static_cast<std::uint32_t>(micros / 1'000'000),
                               static_cast<std::uint32_t>(micros % 1'000'000), kept, frame.size});
        buffer_.append(reinterpret_cast<const char*>(frame.head.data()), head);
        buffer_.append(kept - head, '\0');
        if (buffer_.size() >= 1 << 16)
            flush();
    }

    void flush() override {
        write_all(file_.get(), buffer_, path_);
        buffer_.clear();
    }

private:
    template <class Word>
    void append(std::initializer_list<Word> words) {
        buffer_.append(reinterpret_cast<const char*>(words.begin()), words.size() * sizeof(Word));
    }

    std::string path_;
    Time origin_;
    unsigned snaplen_;
    Fd file_;
    std::string buffer_;
};

class LinkSink : public Sink {
public:
    explicit LinkSink(const std::string& interface)
        : interface_(interface), socket_(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0)) {
        if (!socket_)
            throw SystemError("cannot open a packet socket");
        const sockaddr_ll address{.sll_family = AF_PACKET,
                                  .sll_ifindex =
                                      static_cast<int>(if_nametoindex(interface.c_str()))};
        if (address.sll_ifindex == 0 ||
            bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
            throw SystemError("cannot send on " + interface);
    }

    void put(Duration /*time*/, const Frame& frame) override {
        Slot& slot = slots_[used_];
        const std::size_t head = std::min<std::size_t>(frame.size, frame.head.size());
        slot.frame = frame;
        slot.parts = {{{slot.frame.head.data(), head}, {zeros_.data(), frame.size - head}}};
        messages_[used_].msg_hdr = {.msg_iov = slot.parts.data(), .msg_iovlen = slot.parts.size()};
        if (++used_ == batch)
            flush();
    }

    void flush() override {
        unsigned refusals = 0;
        for (unsigned done = 0; done < used_;) {
            const int sent = sendmmsg(socket_.get(), &messages_[done], used_ - done, 0);
            if (sent > 0)
                done += sent;
            else if ((errno == ENOBUFS || errno == EINTR) && ++refusals < 10'000)
                std::this_thread::sleep_for(std::chrono::microseconds(500));
            else
                throw SystemError("cannot send on " + interface_);
        }
        used_ = 0;
    }

private:
    static constexpr unsigned batch = 64;
    struct Slot {
        Frame frame;
        std::array<iovec, 2> parts{};
    };

    std::string interface_;
    Fd socket_;
    std::vector<std::uint8_t> zeros_ = std::vector<std::uint8_t>(largest_frame);
    std::array<Slot, batch> slots_;
    std::array<mmsghdr, batch> messages_{};
    unsigned used_ = 0;
};

} // namespace

std::unique_ptr<Sink> open_capture(const std::string& path, Time origin, unsigned snaplen) {
    return std::make_unique<CaptureSink>(path, origin, snaplen);
}

std::unique_ptr<Sink> open_link(const std::string& interface) {
    return std::make_unique<LinkSink>(interface);
}

} // namespace weir::traffic
