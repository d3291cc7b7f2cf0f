// Other programs' records as baselines of our kernels.
#pragma once

#include <string>
#include <vector>

#include "commands/report/inputs.hpp"

namespace moebench::report {

// Details that join_peers gives to a peer's record.
constexpr const char* kPeerJoins = "peer: joins";        // the key of the case that it is merged into
constexpr const char* kPeerMethod = "peer: method";      // how it differs from them: "launch eager instead of graph"
constexpr const char* kPeerApart = "peer: apart";        // why it is a baseline of none
constexpr const char* kPeerLaunch = "peer: its launch";  // if that is known to differ from theirs

// Makes baselines of the imported records, and finds the case of ours for these and for the records of files that
// hold only baselines. Changes nothing where no file has a kernel of ours.
void join_peers(std::vector<ReportSource>& sources);

// A banner for each way in which a file's records were not measured as our kernels were.
std::string peer_warnings_html(const std::vector<ReportSource>& sources);

}  // namespace moebench::report
