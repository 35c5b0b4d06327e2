#pragma once

#include "user/analysis/keys.hpp"
#include "user/common/time.hpp"

namespace weir::analysis {

/// A cache in two generations. A key lasts for at least `lifetime` after its last use, or until
/// `capacity` others have been used, and for at most twice that.
template <typename Key, typename Value>
class Memory {
public:
    /// A small machine gets a lower capacity.
    Memory(std::size_t capacity, Duration lifetime)
        : capacity_(sized_for_machine(capacity, least_capacity)), lifetime_(lifetime) {}

    [[nodiscard]] bool empty() const { return young_.size() + old_.size() == 0; }

    void set_time(Time now) {
        const auto turn = now.time_since_epoch() / lifetime_;
        for (int age = 1; age <= 2 && turn - turn_ >= age; ++age)
            grow_older();
        turn_ = turn;
    }

    /// Null if it is forgotten. Valid until the next call.
    Value* find(const Key& key) {
        if (auto* young = young_.find(key))
            return &young->second;
        const auto* old = old_.find(key);
        return old != nullptr ? &set(key, old->second) : nullptr;
    }

    Value& set(const Key& key, Value value) {
        if (young_.size() >= capacity_)
            grow_older();
        return young_.entry(key).second = std::move(value);
    }

    /// As find(), but a key that is forgotten gets a blank value.
    Value& entry(const Key& key) {
        Value* known = find(key);
        return known != nullptr ? *known : set(key, {});
    }

    void prefetch(const Key& key) const { young_.prefetch(key); }

private:
    static constexpr std::size_t least_capacity = 2048; ///< Fewer would save hardly any memory.

    void grow_older() { old_ = std::exchange(young_, {}); }

    std::size_t capacity_;
    Duration lifetime_;
    Duration::rep turn_ = 0;
    Map<Key, Value> young_, old_;
};

} // namespace weir::analysis
