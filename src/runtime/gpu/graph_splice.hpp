// Puts work of ours before and after a graph that someone else has captured.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>

namespace moebench {

// Begins to capture `stream` into a copy of `graph`. The result must be called once during that capture: the copy's
// nodes then follow what the stream holds so far, and precede what it gets later. They are nodes of the captured graph
// itself, as if they had been enqueued there. A child graph would not do: CUDA says nothing of the gap around one, and
// refuses one that allocates or branches.
std::function<void()> begin_capture_around(cudaStream_t stream, cudaGraph_t graph);

}  // namespace moebench
