#pragma once

#include <filesystem>

#include "tests/unit/catch.hpp"
#include "user/history/schema.hpp"

namespace weir::test {

class ScratchFolder {
public:
    ScratchFolder() { REQUIRE(mkdtemp(name_.data()) != nullptr); }
    ScratchFolder(const ScratchFolder&) = delete;
    ~ScratchFolder() { std::filesystem::remove_all(name_); }

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] std::string file() const { return history::history_path(name_); }

private:
    // In memory if possible, since each round of a test would wait for the disk several times.
    std::string name_ =
        (std::filesystem::is_directory("/dev/shm") ? "/dev/shm"
                                                   : std::filesystem::temp_directory_path()) /
        "weir-history-XXXXXX";
};

} // namespace weir::test
