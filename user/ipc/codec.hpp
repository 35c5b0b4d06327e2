// A Packer writes structs as bytes, and an Unpacker reads them. They are called alike, so one
// function fields() for each struct serves both.
#pragma once

#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "user/common/error.hpp"

namespace weir::ipc {

/// Such a type is sent as its bytes, since it has no padding and any bytes are a value of it.
template <typename T>
concept Plain = std::has_unique_object_representations_v<T> && !std::is_same_v<T, bool>;

/// A vector or a string.
template <typename T>
concept Resizable = requires(T values) {
    values.resize(0);
};

inline void require(bool condition, std::string_view what) {
    if (!condition)
        throw Error("garbled message: " + std::string(what));
}

template <typename First, typename Second>
void fields(auto& codec, std::pair<First, Second>& pair) {
    codec(pair.first, pair.second);
}

class Packer {
public:
    explicit Packer(std::string& out) : out_(out) {}

    template <typename... T>
    void operator()(const T&... values) {
        (put(values), ...);
    }

private:
    template <typename T>
    void put(const T& value) {
        if constexpr (Plain<T> || std::is_same_v<T, bool>)
            out_.append(reinterpret_cast<const char*>(&value), sizeof value);
        else // fields() serves the reader too; given a writer, it changes nothing.
            fields(*this, const_cast<T&>(value));
    }

    template <typename T>
    void put(const std::optional<T>& value) {
        put(value.has_value());
        if (value)
            put(*value);
    }

    template <typename T>
    void put(const std::shared_ptr<T>& value) {
        put(value != nullptr);
        if (value)
            put(*value);
    }

    template <typename Key, typename T, typename Less>
    void put(const std::map<Key, T, Less>& entries) {
        put(std::vector<std::pair<Key, T>>(entries.begin(), entries.end()));
    }

    template <Resizable Sequence>
    void put(const Sequence& values) {
        using T = typename Sequence::value_type;
        put(static_cast<std::uint32_t>(values.size()));
        if constexpr (Plain<T>)
            out_.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
        else
            for (const T& value : values)
                put(value);
    }

    std::string& out_;
};

/// Throws Error rather than read past the end, or allocate for more than is there.
class Unpacker {
public:
    explicit Unpacker(std::string_view in) : in_(in) {}

    template <typename... T>
    void operator()(T&... values) {
        (get(values), ...);
    }

    [[nodiscard]] bool finished() const { return in_.empty(); }

private:
    /// A struct may take far more room in memory than in a message, so their number needs a limit.
    static constexpr std::uint32_t most_structs = 1 << 18;

    void take(void* destination, std::size_t size) {
        require(size <= in_.size(), "it ends too soon");
        if (size > 0)
            std::memcpy(destination, in_.data(), size);
        in_.remove_prefix(size);
    }

    template <typename T>
    void get(T& value) {
        if constexpr (Plain<T>)
            take(&value, sizeof value);
        else
            fields(*this, value);
    }

    void get(bool& value) {
        std::uint8_t byte = 0;
        get(byte);
        value = byte != 0;
    }

    template <typename T>
    void get(std::optional<T>& value) {
        bool present = false;
        get(present);
        if (present)
            get(value.emplace());
    }

    template <typename T>
    void get(std::shared_ptr<T>& value) {
        std::optional<std::remove_const_t<T>> read;
        get(read);
        if (read)
            value = std::make_shared<T>(std::move(*read));
    }

    template <typename Key, typename T, typename Less>
    void get(std::map<Key, T, Less>& entries) {
        std::vector<std::pair<Key, T>> pairs;
        get(pairs);
        entries = {pairs.begin(), pairs.end()};
    }

    template <Resizable Sequence>
    void get(Sequence& values) {
        using T = typename Sequence::value_type;
        std::uint32_t count = 0;
        get(count);
        if constexpr (Plain<T>) {
            require(count <= in_.size() / sizeof(T), "a list is longer than the message");
            values.resize(count);
            take(values.data(), count * sizeof(T));
        } else {
            require(count <= most_structs, "a list is too long");
            while (values.size() < count)
                get(values.emplace_back());
        }
    }

    std::string_view in_;
};

} // namespace weir::ipc
