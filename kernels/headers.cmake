# The headers that are installed. A name in them stays in every later release, and a new field goes at the end of its
# struct, with a default.
set(MOEBENCH_PUBLIC_HEADERS
  balance/baton.hpp
  balance/hand_over.hpp
  balance/route_to_slots.hpp
  balance/slot_copy.hpp
  balance/statistic.hpp
  collectives/allreduce_norm.hpp
  collectives/collectives.hpp
  common/arithmetic.hpp
  common/dtype.hpp
  common/launch.hpp
  common/peers.hpp
  common/weight_format.hpp
  dispatch/exchange.hpp
  dispatch/layout.hpp
  gather_scatter/gather_scatter.hpp
  gemm/grouped_gemm.hpp
  gemm/row_tile.hpp
  gemm/shape.hpp
  gemm/shard_flags.hpp
  gemm/tactic.hpp
  gemm/tile_table.hpp
  moe/moe_layer.hpp
  moe/rms_norm.hpp
  moe/weighted_sum.hpp
  quantize/fp8_row.hpp
  quantize/packed_weights.hpp
  quantize/quantize.hpp
  quantize/repack.hpp
  routing/route.hpp
  shuffling/shuffling.hpp
  shuffling/sort_pairs.hpp
)

# Internal, but installed because the forwarders under deprecated/ include them. Those keep the paths of version 0.1.
set(MOEBENCH_FORWARDED_HEADERS
  collectives/detail/call.hpp
  common/detail/driver.hpp
  gemm/detail/plan.hpp
  gemm/detail/reference.hpp
  gemm/detail/tensor_map.hpp
  gemm/detail/tile_order.hpp
)
