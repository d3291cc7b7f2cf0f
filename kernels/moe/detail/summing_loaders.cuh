// How the slabs of a summing GEMM reach shared memory, ahead of its math warps.
//
// Of each 32 rows of a slab, row 8r + g has the weights of column 4g + r. The sums of a math lane are then eight
// neighbouring columns, which it can store as they are. The slabs start as zeros, and the places before and after a
// row's values stay so.
#pragma once

#include "kernels/gemm/detail/decoders.cuh"
#include "kernels/gemm/detail/fp8_scales.cuh"
#include "kernels/moe/detail/summing_block.cuh"

namespace moebench::kernels {

// Expanding 4 bits takes many more instructions than copying.
constexpr int kCopyingWarps = 4;
constexpr int kExpandingWarps = 8;

// Goes through a block's slabs: by chunk, then by band, then by expert.
class SlabCursor {
 public:
  struct Slab {
    int expert;
    int band;
    bool last_band;  // of the chunk, in this block
  };

  __device__ __forceinline__ explicit SlabCursor(const SummingBlock& block)
      : experts_(block.experts()), works_(block.works()), works_left_(block.control().works) {
    begin_work();
  }

  __device__ __forceinline__ bool done() const { return works_left_ == 0; }
  __device__ __forceinline__ Slab slab() const { return {experts_[index_], band_, band_ + 1 == end_band_}; }

  __device__ __forceinline__ void advance() {
    if (++index_ < end_expert_) return;
    index_ = first_expert_;
    if (++band_ < end_band_) return;
    ++works_;
    if (--works_left_ > 0) begin_work();
  }

 private:
  __device__ __forceinline__ void begin_work() {
    band_ = works_->first_band;
    end_band_ = works_->end_band;
    index_ = first_expert_ = works_->first_expert;
    end_expert_ = works_->end_expert;
    if (end_expert_ == 0) works_left_ = 0;  // only the last can be empty
  }

  const int* experts_;
  const ChunkWork* works_;
  int works_left_;
  int band_, end_band_;
  int index_, first_expert_, end_expert_;
};

// Weights of 16 bits or fp8. A thread copies one vector of each box of every 16th column.
template <bool kFp8Values, int kBoxes>
class PlainSlabs {
 public:
  __device__ __forceinline__ PlainSlabs(const SummingPlan& plan, int thread) : plan_(plan), thread_(thread) {}

  __device__ __forceinline__ void fetch(SlabCursor::Slab /*slab*/) const {}

  __device__ __forceinline__ void prepare(const SlabCursor& /*next*/) const {}

  __device__ __forceinline__ void fill(unsigned to, SlabScales& scales, SlabCursor::Slab slab) const {
    constexpr int kColumnsAtOnce = kCopyingWarps * kWarpSize / kVectorsOfBox;
    const GemmShape& shape = plan_.gemm.shape;
    const char* weights = static_cast<const char*>(plan_.gemm.weights) +
                          std::int64_t{slab.expert * plan_.bands + slab.band} * (kSummingBand * row_bytes_);
#pragma unroll
    for (int first = 0; first < kSummingBand; first += kColumnsAtOnce) {
      const int column = first + thread_ / kVectorsOfBox;
      const unsigned place = to + swizzled(column / 32 * 32 + column % 4 * 8 + column / 4 % 8, thread_ % kVectorsOfBox);
      const char* values = weights + (column * row_bytes_ + byte_);
#pragma unroll
      for (int box = 0; box < kBoxes; ++box) {
        const bool inside = (box > 0 || byte_ >= 0) && (box < kBoxes - 1 || byte_ + box * kBoxBytes < row_bytes_);
        if (inside) cp_async_16_once(place + box * kSlabBoxBytes, values + box * kBoxBytes);
      }
    }
    if (!kFp8Values || thread_ >= (scales_by_channel(shape) ? kSummingBand : kBoxes)) return;
    const float* first = weight_scales_of(plan_.gemm, slab.expert, 0, slab.band * kSummingBand);
    if (scales_by_channel(shape)) return cp_async_4(shared_address(scales.columns + thread_), first + thread_);
    cp_async_4(shared_address(scales.boxes + thread_), first + (scales_by_block(shape) ? thread_ : 0));
  }

 private:
  const SummingPlan& plan_;
  int thread_;
  int row_bytes_ = (kFp8Values ? 1 : 2) * plan_.gemm.shape.k;
  int byte_ = thread_ % kVectorsOfBox * kVectorBytes - plan_.layout.lead;  // of a row, in the first box
};

// 4-bit weights, which become 16-bit ones on their way. A warp has every fourth pack of one of the slab's two panels,
// and holds those of the next slab in registers.
template <typename Decoder, int kBoxes>
class PackedSlabs {
 public:
  __device__ __forceinline__ PackedSlabs(const SummingPlan& plan, int thread)
      : plan_(plan), decoder_(plan.gemm.shape.format), thread_(thread) {
    const PackedWeights layout{plan.gemm.shape};
    const int panel = thread / kWarpSize / kWarpsOfPanel;
    const int first_pack = thread / kWarpSize % kWarpsOfPanel;
    slab_values_ = kPanels * layout.packs() * PackedWeights::kPackBytes;
    slab_records_ = kPanels * layout.records() * layout.record_bytes();
    scale_bytes_ = static_cast<int>(layout.scale_bytes());
    has_last_ = first_pack + kWarpsOfPanel * (kPacks - 1) < layout.packs();
    values_ = static_cast<const char*>(plan.gemm.weights) + layout.first_pack_at(0, panel) +
              first_pack * PackedWeights::kPackBytes + lane_index() * kVectorBytes;
#pragma unroll
    for (int i = 0; i < kPacks; ++i) {
      records_[i] = static_cast<int>(layout.first_record_at(0, panel)) +
                    layout.record_of(first_pack + kWarpsOfPanel * i) * layout.record_bytes() + lane_index() / 4 * 4;
    }
    // Lane l gives the address of row l % 8 of an operand's matrix l / 8.
    const int matrix = lane_index() / 8;
    place_ =
        first_pack / 2 * kSlabBoxBytes + swizzled(panel * PackedWeights::kPanelRows + matrix % 2 * 8 + lane_index() % 8,
                                                  first_pack % 2 * 4 + matrix / 2);
  }

  // And asks the L2 for the expert's next band.
  __device__ __forceinline__ void fetch(SlabCursor::Slab slab) {
    const char* values = values_ + std::int64_t{slab.expert * plan_.bands + slab.band} * slab_values_;
    const char* scales = scales_of(slab.expert) + slab.band * slab_records_;
#pragma unroll
    for (int i = 0; i < kPacks; ++i) {
      if (i == kPacks - 1 && !has_last_) break;
      load_16<false>(packs_[i].values, values + kWarpsOfPanel * i * PackedWeights::kPackBytes, read_once_policy(),
                     true);
      int word = 0;
      decoder_.scales([&](int bytes) {
        return packs_[i].scales[word++] = __ldg(reinterpret_cast<const unsigned*>(scales + records_[i] + bytes));
      });
    }
    if (thread_ == 0 && !slab.last_band) {
      prefetch_to_l2(values + slab_values_, slab_values_);
      prefetch_to_l2(scales + records_[0] + slab_records_, slab_records_);
    }
  }

  // Expands what was fetched last, while the next slab's packs are on their way.
  __device__ __forceinline__ void prepare(const SlabCursor& next) {
    Pack packs[kPacks];
#pragma unroll
    for (int i = 0; i < kPacks; ++i) packs[i] = packs_[i];
    if (!next.done()) fetch(next.slab());
#pragma unroll
    for (int i = 0; i < kPacks; ++i) {
      if (i == kPacks - 1 && !has_last_) break;
      int word = 0;
      expand_pack<Decoder>(packs[i].values, decoder_.scales([&](int) { return packs[i].scales[word++]; }),
                           operands_[i]);
#pragma unroll
      for (uint4& own : operands_[i]) asm volatile("" : "+r"(own.x), "+r"(own.y), "+r"(own.z), "+r"(own.w));
    }
  }

  __device__ __forceinline__ void fill(unsigned to, SlabScales& scales, SlabCursor::Slab slab) const {
    if (thread_ == kExpandingWarps * kWarpSize - 1) cp_async_4(shared_address(scales.boxes), scales_of(slab.expert));
#pragma unroll
    for (int i = 0; i < kPacks; ++i) {
      if (i == kPacks - 1 && !has_last_) break;
        // Operand 2h + m lies 16m rows down, and 2h vectors along.
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        store_matrices(to + (place_ ^ j / 2 * 2 * kVectorBytes) + j % 2 * 16 * kBoxBytes + 2 * i * kSlabBoxBytes,
                       operands_[i][j]);
      }
    }
  }

 private:
  static constexpr int kPanels = kSummingBand / PackedWeights::kPanelRows;
  static constexpr int kWarpsOfPanel = kExpandingWarps / kPanels;
  static constexpr int kPacks = ceil_div(kBoxes * kBoxBytes / PackedWeights::kPackInputBytes, kWarpsOfPanel);

  struct Pack {
    uint4 values;
    unsigned scales[3];  // in the order in which the decoder reads them
  };

  // They begin with the matrix's factor.
  __device__ __forceinline__ const char* scales_of(int expert) const {
    return static_cast<const char*>(plan_.gemm.weight_scales) + std::int64_t{expert} * scale_bytes_;
  }

  const SummingPlan& plan_;
  Decoder decoder_;
  int thread_;
  int slab_values_, slab_records_, scale_bytes_;
  bool has_last_;  // of its packs
  // The lane's places in the first slab: where it reads, and where it writes.
  const char* values_;
  int records_[kPacks];
  unsigned place_;
  Pack packs_[kPacks] = {};
  uint4 operands_[kPacks][4];
};

// All loading warps. A slab is fetched, then prepared, and fills its place once that is free.
template <typename Slabs>
__device__ __forceinline__ void load_slabs(const SummingBlock& block, int thread) {
  const GroupedGemmArgs& gemm = block.plan.gemm;
  SummingControl& control = block.control();
  Slabs slabs(block.plan, thread);
  SlabCursor next(block);
  if (!next.done()) slabs.fetch(next.slab());
  for (RingPlace place; !next.done(); place.advance(block.plan.layout.slabs)) {
    const SlabCursor::Slab slab = next.slab();
    next.advance();
    slabs.prepare(next);
    SlabScales& scales = control.scales[place.index];
    mbarrier_wait_asleep(shared_address(control.slab_free + place.index), place.parity ^ 1U);
    if (gemm.bias != nullptr && thread < kVectorsOfBox) {
      const int vector = (slab.expert * block.plan.bands + slab.band) * kVectorsOfBox + thread;
      cp_async_16(shared_address(scales.bias) + thread * kVectorBytes, static_cast<const uint4*>(gemm.bias) + vector);
    }
    slabs.fill(block.slab(place.index), scales, slab);
    arrive_after_copies(shared_address(control.slab_full + place.index));
    mbarrier_arrive(shared_address(control.slab_full + place.index));
  }
  cp_async_commit();
  cp_async_wait<0>();
}

}  // namespace moebench::kernels
