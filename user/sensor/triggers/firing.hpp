// A trigger's firing, and how it is put into words.
#pragma once

#include <string>
#include <vector>

#include "user/model/config.hpp"
#include "user/recorder/ring_reader.hpp"
#include "user/sensor/triggers/exec_runner.hpp"
#include "user/sensor/triggers/senders.hpp"

namespace weir::sensor {

struct Firing {
    Trigger trigger;
    std::string sysname;
    Time time;  ///< The end of the second that was judged.
    Time onset; ///< The start of the traffic that made it fire.
    double value = 0;
    std::vector<Address> culprits;
    /// Flows cannot tell what an expression matched, so the capture is to find the culprits.
    bool blames_packets = false;
    Senders senders; ///< Of all traffic since it passed the threshold. Empty without flows.

    // Its capture:
    Time from;
    std::string expression;
    recorder::PacketSelection selection;
};

/// The texts of events. Ourmon's directives keep Ourmon's wording.
std::string describe_firing(const Firing& firing, const std::string& file);
std::string describe_rearming(const Trigger& trigger, double value);
std::string describe_failure(const Trigger& trigger, std::string_view reason);
std::string describe_removal(std::uint64_t captures);

/// "bit/s", "pps", "/s", or nothing for a count.
std::string_view unit_of(const Trigger& trigger);

/// The trigger's exec= program, with the details in its environment.
Invocation invocation_for(const Firing& firing, const std::string& file, RunMode mode);

} // namespace weir::sensor
