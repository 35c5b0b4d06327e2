#pragma once

#include <algorithm>
#include <vector>

namespace weir {

/// The item of a short list whose `member` is `key`. If there is none, one is added at the end.
template <typename Item, typename Key>
Item& entry_of(std::vector<Item>& items, Key Item::*member, const Key& key) {
    if (const auto found = std::ranges::find(items, key, member); found != items.end())
        return *found;
    items.emplace_back().*member = key;
    return items.back();
}

} // namespace weir
