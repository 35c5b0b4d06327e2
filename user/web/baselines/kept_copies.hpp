// An RRD file only moves forward, and forgets as it goes: one update dated a year ahead would empty
// it, and shut out the right time for a year. So before it follows a jump, a copy of it is kept.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace weir::web {

/// The copies, as FOLDER/.kept/END-UNTIL/GRAPH/LABEL.rrd. Times are Unix seconds.
class KeptCopies {
public:
    explicit KeptCopies(const std::string& folder);

    /// `file` is below the folder, ends at `end`, and is about to go on from `next`.
    void keep(const std::string& file, std::int64_t end, std::int64_t next);

    /// The end of the copy that is nearest to `time`, if that is nearer than `end`.
    [[nodiscard]] std::optional<std::int64_t> nearer(const std::string& file, std::int64_t end,
                                                     std::int64_t time) const;
    /// Puts the copy that ends at `end` in the file's place.
    void restore(const std::string& file, std::int64_t end);

    void expire(std::int64_t now);

private:
    struct Copy {
        std::int64_t end = 0;
        std::int64_t until = 0; ///< From then on the file itself is always the nearer.
        bool operator==(const Copy&) const = default;
    };

    [[nodiscard]] std::filesystem::path folder_of(const Copy& copy) const;

    std::filesystem::path folder_;
    std::vector<Copy> copies_;
};

} // namespace weir::web
