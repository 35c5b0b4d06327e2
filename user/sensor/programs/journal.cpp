#include "user/sensor/programs/journal.hpp"

#include <charconv>
#include <cstdio>
#include <filesystem>
#include <memory>

#include <fcntl.h>
#include <sys/stat.h>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "user/common/error.hpp"
#include "user/common/fd.hpp"
#include "user/common/file.hpp"

namespace weir::sensor {
namespace {

nlohmann::ordered_json json_of_action(const Action& action) {
    return {{"schema", 1},
            {"end_number", action.end_number},
            {"trigger", action.trigger},
            {"incident", action.incident},
            {"suspect", action.suspect ? action.suspect->text() : ""},
            {"replay", action.replayed},
            {"exec", action.exec},
            {"exec_end", action.exec_end},
            {"variables", action.variables},
            {"end_variables", action.end_variables},
            {"busy_until", iso_time(action.busy_until)}};
}

/// The file names a program that the sensor will run, so no other user may have written it.
nlohmann::json read_own_file(const std::string& path) {
    const int fd = open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    const std::unique_ptr<FILE, int (*)(FILE*)> file(fd < 0 ? nullptr : fdopen(fd, "r"), fclose);
    struct stat status {};
    if (!file || fstat(fd, &status) != 0)
        throw SystemError("it cannot be read");
    if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
        throw Error("another user could have written it");
    return nlohmann::json::parse(file.get());
}

Action read_action(const std::string& path, std::uint64_t number) {
    try {
        const nlohmann::json json = read_own_file(path);
        return {number,
                json.at("end_number").get<std::uint64_t>(),
                json.at("trigger").get<std::string>(),
                json.at("incident").get<std::uint64_t>(),
                Network::parse(json.at("suspect").get<std::string>()),
                json.at("replay").get<bool>(),
                json.at("exec").get<Command>(),
                json.at("exec_end").get<Command>(),
                json.at("variables").get<Variables>(),
                json.at("end_variables").get<Variables>(),
                parse_calendar(json.at("busy_until").get<std::string>()).value_or(Time())};
    } catch (const nlohmann::json::exception&) {
        throw Error("it is damaged");
    }
}

/// exec= may change another machine, such as a router. That change outlasts a power cut on this
/// machine, so the record of what to undo must outlast it too.
void flush_to_disk(const std::string& path) {
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file || fsync(file.get()) != 0)
        throw SystemError("cannot write " + path);
}

} // namespace

Journal::Contents Journal::read() const {
    std::map<std::uint64_t, std::string> paths;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder_, error), end; !error && entry != end;
         entry.increment(error)) {
        const std::string name = entry->path().filename();
        std::uint64_t number = 0;
        std::from_chars(name.data(), name.data() + name.size(), number);
        if (name == fmt::format("{}.json", number))
            paths[number] = entry->path();
    }

    Contents contents;
    if (error && error != std::errc::no_such_file_or_directory)
        contents.faults.push_back(fmt::format(
            "cannot read {}, so no exec_end= that waits there runs: {}", folder_, error.message()));
    for (const auto& [number, path] : paths) {
        contents.last_number = std::max(contents.last_number, number);
        try {
            const Action& action = contents.actions.emplace_back(read_action(path, number));
            contents.last_number = std::max(contents.last_number, action.end_number);
        } catch (const Error& fault) {
            contents.faults.push_back(
                fmt::format("the exec_end= in {} does not run, as {}; undo the work of its exec= "
                            "by hand, and remove the file",
                            path, fault.what()));
        }
    }
    return contents;
}

void Journal::save(const Action& action) const {
    const std::string path = path_of(action);
    const auto replace = nlohmann::json::error_handler_t::replace;
    restore_folder_of(path);
    // A command's arguments may hold a secret.
    replace_file(path, json_of_action(action).dump(2, ' ', false, replace) + "\n", 0600);
    flush_to_disk(path);
    flush_to_disk(folder_);
}

void Journal::remove(const Action& action) const {
    unlink(path_of(action).c_str());
}

std::string Journal::path_of(const Action& action) const {
    return fmt::format("{}/{}.json", folder_, action.number);
}

} // namespace weir::sensor
