// Capabilities belong to a thread, and a new thread inherits those of its maker.
#pragma once

namespace weir::sensor {

struct NeededPrivileges {
    bool bpf = false;         ///< A reload loads programs, and an interface may have to be retaken.
    bool low_ports = false;   ///< For --metrics.
    bool descriptors = false; ///< To see in /proc who holds a socket.
};

/// Drops every other capability for good. To be called before any thread is made.
void keep_only(NeededPrivileges needed);

/// Leaves the calling thread, and the programs that it starts, without any capability.
void drop_all_privileges();

} // namespace weir::sensor
