#include "user/config/parse.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "filters/rules.hpp"
#include "user/common/error.hpp"
#include "user/common/fd.hpp"
#include "user/common/text.hpp"
#include "user/config/draft.hpp"

namespace weir::config {

void Draft::warn(std::string_view text) {
    config.warnings.push_back(fmt::format("{}: {}", origin, text));
}

std::string path_named(const Draft& draft, const std::string& name) {
    if (draft.open_files.empty())
        throw UsageError("only a configuration that is read from a file can name another file");
    return std::filesystem::path(draft.open_files.back()).parent_path() / name;
}

namespace {

/// A file with more errors and warnings than this is probably no configuration at all.
constexpr std::size_t max_messages = 5 * max_expressions;

constexpr std::size_t max_files = 256;

/// Stops just past the limit, so that an endless device is refused like a large file.
std::string read_up_to_limit(const std::string& path) {
    const auto fail = [&] {
        throw UsageError(SystemError("cannot read the configuration " + path).what());
    };
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file)
        fail();
    std::string bytes;
    std::array<char, 1 << 16> block{};
    while (bytes.size() <= max_file_size) {
        const ssize_t count = ::read(file.get(), block.data(), block.size());
        if (count == 0)
            break;
        if (count > 0)
            bytes.append(block.data(), count);
        else if (errno != EINTR)
            fail();
    }
    return bytes;
}

/// Runs the steps of reading, and gathers their faults instead of stopping at the first.
class Parser {
public:
    explicit Parser(const Additions& additions) : additions_(additions) {
        draft_.include = [this](const std::string& path) { include(path); };
    }

    Config read_file(const std::string& path) && {
        draft_.open_files.push_back(path);
        return std::move(*this).read(read_up_to_limit(path), path);
    }

    Config read(std::string_view bytes, const std::string& name) && {
        count_bytes(bytes, name);
        read_text(bytes, printable(name));
        read_additions();
        if (draft_.ourmon_home)
            draft_.config.home.push_back(*draft_.ourmon_home);
        if (!given_up_) {
            bind_triggers();
            review_expressions();
            load_blocklists();
        }
        throw_faults();
        settle_implied();
        return std::move(draft_.config);
    }

private:
    template <typename Step>
    void attempt(const std::string& origin, const Step& step) {
        draft_.origin = origin;
        try {
            step();
        } catch (const UsageError& fault) {
            note_fault(fault.what());
        }
    }

    void note_fault(std::string_view text) {
        faults_.push_back(fmt::format("{}: {}", draft_.origin, printable(text)));
    }

    /// Limits are judged before any expression is compiled, so that the refusal is quick.
    void check_limits() {
        if (draft_.expressions > max_expressions)
            note_fault(fmt::format("this passes the limit of {} expressions", max_expressions));
        else if (faults_.size() + draft_.config.warnings.size() > max_messages)
            note_fault("too many errors and warnings; is this the right file?");
        else
            return;
        given_up_ = true;
    }

    void include(const std::string& path) {
        std::error_code absent;
        for (const std::string& open : draft_.open_files)
            if (std::filesystem::equivalent(open, path, absent))
                throw UsageError(
                    fmt::format("the includes go round in a circle, back to {}", open));
        if (names_.size() >= max_files) {
            given_up_ = true;
            throw UsageError(fmt::format("this passes the limit of {} files", max_files));
        }
        const std::string bytes = read_up_to_limit(path), origin = draft_.origin;
        count_bytes(bytes, path);

        const Unit unit = std::exchange(draft_.unit, Unit::bytes);
        draft_.open_files.push_back(path);
        read_text(bytes, printable(path));
        draft_.open_files.pop_back();
        draft_.unit = unit;
        draft_.origin = origin;
    }

    void count_bytes(std::string_view bytes, const std::string& name) {
        bytes_read_ += bytes.size();
        given_up_ = bytes_read_ > max_file_size;
        if (given_up_)
            throw UsageError(fmt::format(
                "{}: larger than the limit of {} MiB for a configuration; is this the right file?",
                printable(name), max_file_size >> 20));
    }

    void read_text(std::string_view bytes, const std::string& name) {
        names_.push_back(name + ":");
        std::string whole;
        attempt(name, [&] { whole = plain_text(bytes); });
        std::string_view text = whole;
        for (std::size_t number = 1; !text.empty() && !given_up_; ++number) {
            const std::string_view line = text.substr(0, text.find('\n'));
            text.remove_prefix(std::min(line.size() + 1, text.size()));
            if (line.empty())
                continue;
            attempt(fmt::format("{}:{}", name, number), [&] {
                if (const std::vector<Word> words = split_words(line); !words.empty())
                    apply_directive(draft_, words);
            });
            check_limits();
        }
    }

    void read_additions() {
        draft_.config.selector = trimmed(additions_.selector);
        draft_.unit = Unit::bytes;
        draft_.for_ourmon = additions_.for_ourmon;
        for (const std::string& path : additions_.geo)
            attempt("--geo", [&] { add_database(draft_, std::filesystem::absolute(path)); });
        if (!additions_.lines.empty())
            attempt("-e", [&] { open_set(draft_, typed_set); });
        for (const std::string& line : additions_.lines) {
            if (given_up_)
                return;
            const auto parts = filters::split_label(line);
            attempt("-e " + printable(parts.first),
                    [&] { add_line(draft_, trimmed(parts.first), parts.second); });
            check_limits();
        }
    }

    void bind_triggers() {
        for (Trigger& trigger : draft_.config.triggers)
            attempt(trigger.origin, [&] { bind_rule(trigger, draft_.config); });
    }

    void load_blocklists() {
        for (const Draft::Blocklist& list : draft_.blocklists)
            attempt(list.origin, [&] { load_blocklist(draft_, list); });
    }

    void review(const std::string& origin, const std::string& expression) {
        if (expression.empty())
            return;
        draft_.origin = origin;
        try {
            for (const std::string& warning :
                 filters::review(expression, {.literal = additions_.literal}))
                draft_.warn(fmt::format("{}: {}", shown(expression), warning));
        } catch (const filters::ExpressionError& error) {
            note_fault(fmt::format("{}: {}", shown(expression), error.what()));
            failed_lookups_ += dynamic_cast<const filters::LookupError*>(&error) != nullptr ? 1 : 0;
        }
    }

    void review_expressions() {
        for (const FilterSet& set : draft_.config.sets)
            for (const FilterLine& line : set.lines)
                review(line.origin, line.expression);
        for (const Trigger& trigger : draft_.config.triggers)
            review(trigger.origin, trigger.filter);
        review("the expression", draft_.config.selector);
    }

    /// Messages come from several passes over the file; a reader wants them from top to bottom.
    void sort_by_line(std::vector<std::string>& messages) const {
        std::ranges::stable_sort(messages, {}, [&](const std::string& message) {
            const auto file = std::ranges::find_if(
                names_, [&](const std::string& name) { return message.starts_with(name); });
            return std::pair(
                file, file == names_.end() ? 0 : std::strtoul(&message[file->size()], nullptr, 10));
        });
    }

    void throw_faults() {
        if (faults_.empty())
            return;
        sort_by_line(faults_);
        if (failed_lookups_ == faults_.size())
            throw ResolverError(faults_.front());
        throw ConfigError(fmt::format("{}", fmt::join(faults_, "\n")));
    }

    void turn_on_suspects() {
        Config& config = draft_.config;
        const auto is_on_suspects = [](const Trigger& trigger) {
            return trigger.meter == Meter::incidents && !trigger.needs_services;
        };
        for (const Trigger& trigger : config.triggers) {
            draft_.origin = trigger.origin;
            if (is_on_suspects(trigger) && config.suspects_switch == false)
                draft_.warn("this trigger never fires, because of \"suspects off\"");
        }
        draft_.origin = draft_.block_origin;
        if (config.block != BLOCKING_OFF && config.suspects_switch == false)
            draft_.warn("nothing is blocked, because of \"suspects off\"");
        for (const Draft::Blocklist& list : draft_.blocklists) {
            draft_.origin = list.origin;
            if (config.suspects_switch == false)
                draft_.warn("this list has no effect, because of \"suspects off\"");
        }
        if (!config.receivers.empty() || config.block != BLOCKING_OFF ||
            !config.blocklists.empty() || !config.darknet.empty() ||
            std::ranges::any_of(config.triggers, is_on_suspects))
            config.suspects_switch = config.suspects_switch.value_or(true);
    }

    void settle_implied() {
        Config& config = draft_.config;
        turn_on_suspects();
        sort_by_line(config.warnings);
        config.worms.tworm_line = config.worms.enabled && !config.home.empty();
        if (!config.has_kernel_memory) {
            // This is enough for the log, the overflow map and a few CPUs' flow tables.
            constexpr std::uint64_t for_each_flow = 576;
            config.kernel_memory =
                std::max(config.kernel_memory,
                         std::min(config.max_flows * for_each_flow, usable_memory() / 2));
        }
    }

    const Additions& additions_;
    Draft draft_;
    std::vector<std::string> faults_;
    std::vector<std::string> names_; ///< "FILE:", in the order of reading.
    /// How many of the faults are lookups that no name server answered.
    std::size_t failed_lookups_ = 0;
    std::size_t bytes_read_ = 0;
    bool given_up_ = false;
};

} // namespace

Config parse_config(std::string_view text, const std::string& name, const Additions& additions) {
    return Parser(additions).read(text, name);
}

Config load_config(const std::string& path, const Additions& additions) {
    return Parser(additions).read_file(path);
}

Config builtin_config(const Additions& additions) {
    constexpr std::string_view text =
#include "builtin.conf.inc"
        ;
    return parse_config(text, "built-in", additions);
}

} // namespace weir::config
