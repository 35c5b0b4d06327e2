// A configuration while it is being read.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "user/config/values.hpp"
#include "user/model/config.hpp"

namespace weir::config {

inline constexpr std::size_t max_networks = 4096;

struct Draft {
    /// A list is read after all lines, since `home` may come later.
    struct Blocklist {
        std::string name, path, origin;
        bool is_ourmons = false; ///< If so, a fault in the file is only a warning.
    };

    Config config;
    std::string origin; ///< "FILE:LINE" of the line being read.

    Unit unit = Unit::bytes; ///< For sets opened from here on.
    std::size_t expressions = 0;
    bool for_ourmon = true; ///< Whether to warn of labels that Ourmon's back end cannot take.
    std::optional<Network> ourmon_home;
    std::string block_origin; ///< That of the `block` line, if there is one.
    std::map<Network, std::string> network_names;
    std::vector<Blocklist> blocklists;

    std::function<void(const std::string& path)> include;
    std::vector<std::string> open_files; ///< The one being read, after those that include it.
    /// For each trigger, the number of files that were open at its line.
    std::map<std::string, std::size_t> trigger_depths;

    /// Adds "ORIGIN: TEXT" to the warnings.
    void warn(std::string_view text);
};

// Each of these throws UsageError, whose text does not repeat the origin.

std::vector<std::string> keywords();

/// Carries out one line that has words.
void apply_directive(Draft& draft, std::span<const Word> words);

void open_set(Draft& draft, std::string_view name);
void add_line(Draft& draft, std::string_view label, std::string_view expression);

void add_trigger(Draft& draft, Arguments& arguments);
enum class OurmonTrigger { worm, flows, drops };
void add_ourmon_trigger(Draft& draft, Arguments& arguments, OurmonTrigger which);
/// The trigger line that does the work of bpf_trigger or udperror_trigger.
std::string trigger_in_place_of(const Draft& draft, std::span<const Word> words);

void read_rule(Trigger& trigger);
/// Finds the line that a rule watches, which may stand later in the file.
void bind_rule(Trigger& trigger, const Config& config);

void add_named_network(Draft& draft, Arguments& arguments);
void add_geo(Draft& draft, Arguments& arguments);
void add_database(Draft& draft, const std::string& full_path);
void add_blocklist(Draft& draft, Arguments& arguments, bool is_ourmons);
void load_blocklist(Draft& draft, const Draft::Blocklist& named);

void add_receiver(Draft& draft, Arguments& arguments);
/// A file that the line being read names. It is relative to the file of that line.
std::string path_named(const Draft& draft, const std::string& name);

} // namespace weir::config
