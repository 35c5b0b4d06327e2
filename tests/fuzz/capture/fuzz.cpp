// Any bytes as a capture file: pcap or pcapng, plain or compressed.
#include <cstdlib>
#include <string>
#include <vector>

#include <sys/mman.h>

#include "user/common/error.hpp"
#include "user/common/file.hpp"
#include "user/source/file/timestamp_repair.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace weir;
    using namespace weir::source;
    const Fd file(memfd_create("capture", MFD_CLOEXEC));
    write_all(file.get(), {reinterpret_cast<const char*>(data), size}, "capture");
    try {
        CaptureReader reader("/proc/self/fd/" + std::to_string(file.get()));
        std::vector<std::uint8_t> copy;
        TimestampRepair packets(reader);
        Time stated;
        for (CapturedPacket packet; packets.next(packet, stated, {});) {
            copy.assign(packet.data, packet.data + packet.captured);
            if (packet.captured > packet.length || packet.time < Time{})
                std::abort();
        }
        if (!packets.finished())
            std::abort();
    } catch (const Error&) {
        return 0; // Refusing what is no capture is right.
    }
    return 0;
}
