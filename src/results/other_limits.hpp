// Details that hold a case's speed of light under another assumption than `sol_us`, in microseconds.
#pragma once

namespace moebench {

// Of an allreduce, where the NVLink switch can add. NCCL can use that, and may then pass 100% of `sol_us`.
constexpr const char* kSolInSwitch = "sol_in_switch_us";

// Of dispatch and combine on several nodes, if no rank relays. In a record that lacks it, `sol_us` was counted that
// way.
constexpr const char* kSolStraight = "sol_straight_us";

}  // namespace moebench
