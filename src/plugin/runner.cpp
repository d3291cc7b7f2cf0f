#include "plugin/runner.hpp"

#include <iostream>
#include <map>
#include <optional>
#include <utility>

#include "plugin/call.hpp"

#if MOEBENCH_HAS_CUDA
#include "runtime/gpu/gpu.hpp"
#endif

namespace moebench {
namespace {

DLDataType dlpack_type(DType type) {
  const auto bits = static_cast<std::uint8_t>(8 * size_of(type));
  if (type == DType::int32 || type == DType::int64) return {kDLInt, bits, 1};
  if (type == DType::fp8) return {kDLUInt, bits, 1};
  return {static_cast<std::uint8_t>(type == DType::bf16 ? kDLBfloat : kDLFloat), bits, 1};
}

// The DLPack descriptions of all sets.
class TensorViews {
 public:
  TensorViews(std::vector<PlainTensor>& tensors, int sets, DLDevice device) {
    for (const PlainTensor& plain : tensors) {
      TensorShape& strides = strides_.emplace_back(plain.shape.size(), 1);
      for (std::size_t axis = strides.size() - 1; axis > 0; --axis)
        strides[axis - 1] = strides[axis] * plain.shape[axis];
    }
    for (int set = 0; set < sets; ++set) {
      for (std::size_t i = 0; i < tensors.size(); ++i) {
        PlainTensor& plain = tensors[i];
        views_.push_back({plain.name.c_str(),
                          plain.type.c_str(),
                          {plain.tensor.data(set), device, static_cast<int>(plain.shape.size()),
                           dlpack_type(plain.tensor.type()), plain.shape.data(), strides_[i].data(), 0}});
      }
    }
  }

  const MoebenchTensor* data() const { return views_.data(); }

 private:
  std::vector<TensorShape> strides_;
  std::vector<MoebenchTensor> views_;
};

// Runs `started` before each run, all of which counts as a wait for the plug-in.
class WatchedReplay final : public Replay {
 public:
  WatchedReplay(std::unique_ptr<Replay> replay, std::function<void()> started)
      : replay_(std::move(replay)), started_(std::move(started)) {}

  double run() override {
    const ForeignCall call;
    started_();
    return replay_->run();
  }
  Launches launches() const override { return replay_->launches(); }

 private:
  std::unique_ptr<Replay> replay_;
  std::function<void()> started_;
};

class PluginRunner final : public Runner {
 public:
  PluginRunner(const PluginPlan& plan, Device& device, Problem& problem, int sets)
      : functions_(plan.variant.functions),
        name_(plan.variant.name),
        ranks_(device.world().all().handle(), 0),
        data_(device, sets) {
    bind(plan, problem);
    Fields params = plan.params;
    params.insert(params.end(), data_.params.begin(), data_.params.end());
    case_ = std::make_unique<PluginCase>(functions_, plan.op, params, ranks_.size(), device.is_gpu());
    describe_rank(plan);
    call_untimed("prepare", functions_.prepare, true);
  }

  void enqueue(int set) override {
    case_->c.set = set;
    telling_of_failure([&] { case_->call_in_wait("enqueue", functions_.enqueue); });
  }

  std::unique_ptr<Replay> record(Device& device, Replay::Work work, int calls, bool graph) override {
    void* captured = graph && functions_.capture != nullptr ? captured_graph(calls) : nullptr;
    work.captured = captured;
    const ForeignCall call;
    return std::make_unique<WatchedReplay>(device.record(std::move(work), graph),
                                           [this, captured] { latest_graph_ = captured; });
  }

  void stage() override {
    refresh();
    case_->c.set = 0;
    if (data_.answer) {
      call_untimed("dispatch", functions_.dispatch);
      data_.answer();
    }
    call_untimed("stage", functions_.stage);
  }

  Verdict verify(Problem& problem, int set) override {
    case_->c.set = set;
    case_->c.graph = latest_graph_;
    call_untimed("collect", functions_.collect);
    return data_.verify ? data_.verify(set) : problem.verify(set);
  }

  Fields details() override {
    const std::string note = text_in(case_->c.note, sizeof case_->c.note);
    return note.empty() ? Fields{} : Fields{{"plugin_note", note}};
  }

  void release() override { call_untimed("release", functions_.release); }

 private:
  void refresh() const {
    for (const auto& step : data_.refreshes) step();
  }

  // The plug-in's prepare may be collective, so no rank starts it unless all have their tensors.
  void bind(const PluginPlan& plan, Problem& problem) {
    std::string shortage;
    try {
      plan.port->bind(problem, plan.terms, data_);
      refresh();
    } catch (const OutOfMemory& error) {
      shortage = error.what();
    }
    shortage = ranks_.first_message(shortage);
    if (!shortage.empty()) throw OutOfMemory("{}", shortage);
  }

  void describe_rank(const PluginPlan& plan) {
    MoebenchCase& c = case_->c;
    c.rank = ranks_.rank();
    c.node = data_.device.world().node_of_rank()[c.rank];
    c.mpi_comm = MPI_Comm_c2f(ranks_.handle());
#if MOEBENCH_HAS_CUDA
    if (data_.device.is_gpu()) {
      check_cuda(cudaGetDevice(&c.device.device_id), "cudaGetDevice");
      c.stream = Gpu::of(data_.device).stream();
      c.multiprocessors = Gpu::of(data_.device).launch().sms;
    }
#endif
    views_.emplace(data_.tensors, data_.sets, c.device);
    c.sets = data_.sets;
    c.tensor_count = static_cast<std::int32_t>(data_.tensors.size());
    c.tensors = views_->data();
    c.needs = plan.terms.needs;
    c.roundings = plan.terms.roundings;
    plan.note.copy(c.note, sizeof c.note - 1);
  }

  // The other ranks may be waiting for this one inside the plug-in. The job then times out before they learn the cause.
  template <typename Call>
  void telling_of_failure(Call call) const {
    try {
      call();
    } catch (const Declined&) {
      throw;
    } catch (const RunError& error) {
      if (ranks_.size() > 1)
        std::cerr << fmt::format("moebench: {} on rank {}: {}\n", name_, ranks_.rank(), error.what());
      throw;
    }
  }

  // It finds all earlier work done, and may use any stream.
  void call_untimed(const char* name, MoebenchFunction function, bool may_decline = false) {
    if (function == nullptr) return;
    data_.device.synchronize();
    telling_of_failure([&] { case_->call(name, function, may_decline); });
#if MOEBENCH_HAS_CUDA
    const ForeignCall call;
    if (data_.device.is_gpu()) check_cuda(cudaDeviceSynchronize(), "the plug-in's untimed work");
#endif
  }

  void* captured_graph(int calls) {
    void*& graph = graphs_[calls];
    if (graph != nullptr) return graph;
    case_->c.calls = calls;
    case_->c.graph = nullptr;
    call_untimed("capture", functions_.capture);
    graph = case_->c.graph;
    if (graph == nullptr) throw RunError("the plug-in's capture set no graph");
    return graph;
  }

  MoebenchVariant functions_;
  std::string name_;
  Communicator ranks_;
  PluginData data_;
  std::optional<TensorViews> views_;
  std::unique_ptr<PluginCase> case_;
  std::map<int, void*> graphs_;  // by their number of calls
  void* latest_graph_ = nullptr;
};

}  // namespace

std::unique_ptr<Runner> prepare_plugin(const PluginPlan& plan, Device& device, Problem& problem, int sets) {
  return std::make_unique<PluginRunner>(plan, device, problem, sets);
}

}  // namespace moebench
