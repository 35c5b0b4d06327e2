#pragma once

#include "bpf/abi.h"

// In the namespace of `counter`, so that templates find them.
inline counter& operator+=(counter& sum, const counter& more) {
    sum.packets += more.packets;
    sum.bytes += more.bytes;
    return sum;
}

inline counter operator+(counter sum, const counter& more) {
    return sum += more;
}

inline counter operator-(const counter& whole, const counter& part) {
    return {whole.packets - part.packets, whole.bytes - part.bytes};
}

inline bool operator==(const counter& left, const counter& right) {
    return left.packets == right.packets && left.bytes == right.bytes;
}

namespace weir {

/// Packets and bytes. A C struct: initialise it with {}.
using Counter = counter;

enum class Unit { bytes, packets };

} // namespace weir
