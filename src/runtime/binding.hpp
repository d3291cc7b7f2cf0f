// Which cores the launcher has left to this rank.
#pragma once

namespace moebench {

// Whether this thread may run on only one of the host's several cores. A core's hardware threads count as one.
bool bound_to_one_core();

}  // namespace moebench
