#pragma once

#include <string>

#include <sys/mman.h>

#include "user/common/error.hpp"
#include "user/common/fd.hpp"
#include "user/common/file.hpp"

namespace weir::scenes {

/// A file that is on no disk. This process and the programs that it starts can open its path.
class MemoryFile {
public:
    MemoryFile() : fd_(memfd_create("scene", 0)) {
        if (!fd_)
            throw SystemError("cannot make a file in memory");
    }

    void append(std::string_view bytes) const { write_all(fd_.get(), bytes, path()); }
    [[nodiscard]] int fd() const { return fd_.get(); }
    [[nodiscard]] std::string path() const { return "/proc/self/fd/" + std::to_string(fd_.get()); }

private:
    Fd fd_;
};

} // namespace weir::scenes
