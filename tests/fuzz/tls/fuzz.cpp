// Any bytes as a ClientHello. Its name is bounded, and a part of it never gives another.
#include <cstdlib>

#include "user/attribution/names/cursor.hpp"
#include "user/attribution/names/tls.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using weir::attribution::read_server_name;
    const std::string name = read_server_name({data, size});
    if (name.size() > weir::attribution::longest_name || weir::printable(name) != name)
        std::abort();
    for (const std::size_t part :
         {size / 2, size - size / 8, size - std::min<std::size_t>(size, 1)})
        if (const std::string early = read_server_name({data, part});
            !early.empty() && early != name)
            std::abort();
    return 0;
}
