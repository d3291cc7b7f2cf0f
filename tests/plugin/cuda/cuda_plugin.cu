// A plug-in with one gather kernel, which its variants hand to the harness in each way that there is.
#include <cuda_runtime.h>
#include <moebench/plugin.h>

#include <iterator>
#include <vector>

namespace {

enum class Way { enqueued, captured, forked, stale_graph, empty_graph, other_stream };
Way ways[] = {Way::enqueued, Way::captured, Way::forked, Way::stale_graph, Way::empty_graph, Way::other_stream};

struct State {
  cudaStream_t streams[2] = {};
  cudaEvent_t event = nullptr;
  std::vector<cudaGraph_t> graphs;
};

__global__ void gather_rows(const uint16_t* x, const int32_t* indices, uint16_t* y, int64_t hidden, int first_row) {
  const int64_t row = first_row + blockIdx.x;
  for (int64_t i = threadIdx.x; i < hidden; i += blockDim.x) {
    y[row * hidden + i] = indices[row] < 0 ? 0 : x[indices[row] * hidden + i];
  }
}

Way way_of(const MoebenchCase* c) {
  return *static_cast<const Way*>(c->context);
}

int outcome(MoebenchCase* c) {
  const cudaError_t error = cudaGetLastError();
  return error == cudaSuccess ? MOEBENCH_OK : moebench_say(c, MOEBENCH_FAILED, cudaGetErrorString(error));
}

// Part `part` of `parts` of the rows.
void launch(const MoebenchCase* c, int set, cudaStream_t stream, int part = 0, int parts = 1) {
  const DLTensor* y = moebench_tensor(c, set, "y");
  const auto first = static_cast<int>(y->shape[0] * part / parts);
  const auto end = static_cast<int>(y->shape[0] * (part + 1) / parts);
  if (first == end) return;
  gather_rows<<<end - first, 256, 0, stream>>>(static_cast<const uint16_t*>(moebench_tensor(c, set, "x")->data),
                                               static_cast<const int32_t*>(moebench_tensor(c, set, "indices")->data),
                                               static_cast<uint16_t*>(y->data), y->shape[1], first);
}

int plan(MoebenchCase* c) {
  if (c->device.device_type != kDLCUDA) return moebench_say(c, MOEBENCH_DECLINED, "needs a GPU");
  return moebench_param(c, "index_type") ? moebench_say(c, MOEBENCH_DECLINED, "needs int32 indices") : MOEBENCH_OK;
}

int prepare(MoebenchCase* c) {
  auto* state = new State;
  c->state = state;
  for (cudaStream_t& stream : state->streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&state->event, cudaEventDisableTiming);
  launch(c, 0, state->streams[0]);  // which loads the kernel
  return outcome(c);
}

int enqueue(MoebenchCase* c) {
  const State& state = *static_cast<State*>(c->state);
  if (way_of(c) != Way::other_stream) {
    launch(c, c->set, static_cast<cudaStream_t>(c->stream));
  } else {
    launch(c, c->set, state.streams[0]);
  }
  return outcome(c);
}

// A forked graph has two chains, so two first and two last nodes.
int capture(MoebenchCase* c) {
  State& state = *static_cast<State*>(c->state);
  const int chains = way_of(c) == Way::forked ? 2 : 1;
  const auto wait = [&](int waiter, int other) {
    cudaEventRecord(state.event, state.streams[other]);
    cudaStreamWaitEvent(state.streams[waiter], state.event);
  };
  cudaStreamBeginCapture(state.streams[0], cudaStreamCaptureModeThreadLocal);
  if (chains == 2) wait(1, 0);
  for (int call = 0; call < c->calls && way_of(c) != Way::empty_graph; ++call) {
    const int set = way_of(c) == Way::stale_graph ? 0 : call % c->sets;
    for (int chain = 0; chain < chains; ++chain) launch(c, set, state.streams[chain], chain, chains);
  }
  if (chains == 2) wait(0, 1);
  cudaStreamEndCapture(state.streams[0], &state.graphs.emplace_back());
  c->graph = state.graphs.back();
  return outcome(c);
}

int release(MoebenchCase* c) {
  const State* state = static_cast<State*>(c->state);
  for (cudaGraph_t graph : state->graphs) cudaGraphDestroy(graph);
  for (cudaStream_t stream : state->streams) cudaStreamDestroy(stream);
  cudaEventDestroy(state->event);
  delete state;
  return outcome(c);
}

MoebenchVariant variant(const char* name, Way way) {
  const MoebenchFunction captures = way == Way::enqueued || way == Way::other_stream ? nullptr : capture;
  return {name,    "gather", &ways[static_cast<int>(way)], plan, prepare, enqueue, captures, nullptr, nullptr,
          nullptr, release};
}

}  // namespace

const MoebenchPlugin* moebench_plugin() {
  static const MoebenchVariant variants[] = {
      variant("enqueued", Way::enqueued),       variant("captured", Way::captured),
      variant("forked", Way::forked),           variant("stale-graph", Way::stale_graph),
      variant("empty-graph", Way::empty_graph), variant("other-stream", Way::other_stream)};
  static const MoebenchPlugin plugin{MOEBENCH_PLUGIN_ABI, static_cast<int32_t>(std::size(variants)), variants};
  return &plugin;
}
