#pragma once

#include "user/detect/detector.hpp"

namespace weir::detect {

/// When a server dies, its clients' attempts go unanswered just as a flood's do. This takes them
/// out of the stray flows, as long as they are no more than the service's own clients would make,
/// and no flood is going on there.
void excuse_clients_of_failing_services(Input& input);

} // namespace weir::detect
