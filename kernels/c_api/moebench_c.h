/* The C API of moebench's kernels for one GPU: libmoebench_c. docs/library.md describes it.
 *
 * - Set a struct to zero, and then fill it in. Pointers to data are in the memory of the current device, and matrices
 *   are row-major without gaps. `stream` is a cudaStream_t.
 * - A function only enqueues work, allocates no device memory, and may be captured in a CUDA graph.
 * - Types are named "bf16", "fp16", "fp32", "int32" and "int64". A plain `dtype` is "bf16" or "fp16".
 * - A function whose name ends in _bytes needs no GPU, and reads no pointers to data.
 */
#ifndef MOEBENCH_C_H
#define MOEBENCH_C_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Rises with any change to a struct, as does the number in the library's file name. */
#define MBK_ABI_VERSION 1
int mbk_abi_version(void);

typedef enum { MBK_OK = 0, MBK_BAD_ARGUMENT = 1, MBK_CUDA_ERROR = 2 } mbk_status;
/* Why this thread's last failed call failed. The text lasts until its next failure. */
const char* mbk_last_error(void);

/* Aligned to 256 bytes, and zero before its first use. Calls of any shape on one stream may share it. */
typedef struct {
  void* data;
  int64_t bytes;
} mbk_workspace;

/* Weights */

/* The matrices of all experts for one GEMM, which turns k columns into n. */
typedef struct {
  const char* format; /* as --quant names it: "none", "fp8-block", "mxfp4", "int4z-g128", ... */
  int64_t experts;
  int64_t n;
  int64_t k;
  int64_t gated; /* if not 0, an expert has 2n rows: n linear ones, and then their gates */
  /* 16 bits and fp8: [experts, rows, k]. 4 bits: what mbk_repack wrote. */
  const void* values;
  /* fp8: fp32 [experts, 2 if gated, row blocks, column blocks]. 4 bits: what mbk_repack wrote. */
  const void* scales;
  const void* bias;            /* optional, [experts, rows] of the dtype */
  const float* input_scale;    /* [1], for fp8-tensor: the scale by which the GEMM's input is cast */
  int64_t power_of_two_scales; /* for the other fp8 formats: the input's scales are rounded up to powers of two */
  const char* tactic;          /* optional: a name that `fused-moe --tune` found, in place of the heuristic's */
} mbk_weights;

/* Turns 4-bit matrices [rows, columns] of a checkpoint into what the GEMMs read; see kernels/quantize/repack.hpp. */
typedef struct {
  const char* dtype; /* of the tokens that they will multiply */
  const char* format;
  const char* layout; /* "fp4", "compressed-tensors", "gptq", "gptq-v2" or "awq" */
  const char* order;  /* of the rows: "gate-first", "linear-first", "interleaved" (a gate first) or "ungated" */
  int64_t experts;
  int64_t rows;
  int64_t columns;
  const void* values;
  const void* scales;
  const char* scale_dtype;         /* for int4 */
  const void* zero_points;         /* for int4z */
  const float* matrix_scales;      /* for nvfp4: [experts], a factor on the linear or ungated rows */
  const float* gate_matrix_scales; /* the same for the gates */
  void* packed_values;
  void* packed_scales;
} mbk_repack_args;
mbk_status mbk_repack(const mbk_repack_args* args, void* stream);
/* Of one expert. */
mbk_status mbk_packed_value_bytes(const mbk_weights* weights, int64_t* bytes);
mbk_status mbk_packed_scale_bytes(const mbk_weights* weights, int64_t* bytes);

/* The router */

typedef struct {
  const char* rule; /* "softmax", "sigmoid", "grouped-sigmoid", "grouped-softmax" or "sqrt-softplus" */
  int64_t tokens;
  int64_t experts;
  int64_t top_k;
  int64_t shared_experts; /* so many further experts follow each token's choices, with the weight 1 */
  int64_t renormalize;
  float scale;
  /* Only for the last three rules, which choose on a score plus `choice_bias`. The others need 1, 1, 0 and null. */
  int64_t groups;
  int64_t top_groups;
  int64_t groups_by_best_one;
  const float* choice_bias; /* optional, [experts] */
  const float* logits;      /* [tokens, experts]; null if the router computes them */
  /* To compute the logits as x weight^T + logit_bias. */
  const char* dtype;
  int64_t hidden;
  const void* x;           /* [tokens, hidden] */
  const void* weight;      /* [experts, hidden] */
  const float* logit_bias; /* optional, [experts] */
  mbk_workspace workspace; /* for routers alone */
  int32_t* ids;            /* out, [tokens, top_k + shared_experts] */
  float* weights;          /* out, the same */
} mbk_route_args;
mbk_status mbk_route(const mbk_route_args* args, void* stream);
/* Reads only `tokens` and `experts`. */
mbk_status mbk_route_workspace_bytes(const mbk_route_args* args, int64_t* bytes);

/* The layer and the grouped GEMM */

/* A gated one gives act(min(gate, limit)) x (clamp(linear, -limit, limit) + linear_offset). */
typedef struct {
  const char* name; /* gated: "swiglu" or "geglu"; else "relu2", "relu" or "none" */
  float limit;      /* 0 for no clamp */
  float alpha;      /* swiglu's act(g) is g sigmoid(alpha g); usually 1 */
  float linear_offset;
} mbk_activation;

typedef struct {
  const char* dtype;
  int64_t tokens;
  int64_t top_k; /* with the router's shared experts */
  mbk_weights first;
  mbk_weights second;
  mbk_activation activation;
  int64_t weights_scale_input; /* as in Llama-4; else they scale the experts' outputs */
  int64_t expected_pairs;      /* for the heuristic, where many ids name no expert; 0 for tokens x top_k */
  const void* x;               /* [tokens, first.k] */
  const void* addend;          /* optional, like y: added to it */
  void* y;                     /* out, [tokens, first.k] */
  mbk_workspace workspace;
  /* Either a router, or the choices that were made elsewhere. */
  const mbk_route_args* router;
  const int32_t* ids;   /* [tokens, top_k]; one that names no expert, such as -1, adds nothing */
  const float* weights; /* [tokens, top_k] */
} mbk_layer_args;
mbk_status mbk_layer(const mbk_layer_args* args, void* stream);
/* For up to args->tokens. */
mbk_status mbk_layer_workspace_bytes(const mbk_layer_args* args, int64_t* bytes);

/* Position p, from offsets[e] to offsets[e + 1], multiplies row p of `a` by expert e into row p of c. With
 * `sorted_pairs` it reads row sorted_pairs[p] / top_k, and writes row sorted_pairs[p]. Other rows stay unwritten. */
typedef struct {
  const char* dtype;
  int64_t rows; /* of `a` */
  int64_t top_k;
  mbk_weights weights;
  mbk_activation activation;
  const void* a;               /* [rows, k] */
  const int32_t* offsets;      /* [experts + 1], ascending, and at most rows x top_k */
  const int32_t* sorted_pairs; /* [rows x top_k]; may be null if top_k is 1 */
  void* c;                     /* out, [rows x top_k, n] */
  void* cast_rows;             /* for fp8: room for `a` after its cast, aligned to 16 bytes */
  mbk_workspace workspace;     /* that of any layer will do */
} mbk_gemm_args;
mbk_status mbk_grouped_gemm(const mbk_gemm_args* args, void* stream);
/* Reads nothing of `args`. */
mbk_status mbk_gemm_workspace_bytes(const mbk_gemm_args* args, int64_t* bytes);
/* Of one of `cast_rows`; 0 unless the weights are fp8. */
mbk_status mbk_cast_row_bytes(const mbk_weights* weights, int64_t* bytes);

/* Data movers. `scratch` is aligned to 16 bytes, and needs no initial value. */

/* Groups the pairs by expert, as kernels/shuffling/sort_pairs.hpp says. */
typedef struct {
  int64_t tokens;
  int64_t top_k;
  int64_t experts;
  int64_t stable;
  const int32_t* ids;    /* [tokens, top_k] */
  int32_t* offsets;      /* out, [experts + 1] */
  int32_t* sorted_pairs; /* out, [tokens x top_k] */
  int32_t* positions;    /* out, [tokens, top_k]; -1 for an id that names no expert */
  void* scratch;
} mbk_sort_args;
mbk_status mbk_sort_pairs(const mbk_sort_args* args, void* stream);
mbk_status mbk_sort_scratch_bytes(const mbk_sort_args* args, int64_t* bytes);

/* out[t] = the sum over j of weights[t, j] x rows[positions[t, j]]. A negative position adds nothing. */
typedef struct {
  const char* dtype;
  int64_t tokens;
  int64_t top_k;
  int64_t hidden;
  const void* rows;
  const int32_t* positions;
  const float* weights; /* optional */
  void* out;
} mbk_sum_args;
mbk_status mbk_weighted_sum(const mbk_sum_args* args, void* stream);

/* For the four operators of kernels/gather_scatter/gather_scatter.hpp. */
typedef struct {
  const char* dtype;
  const char* index_dtype;
  int64_t rows;         /* one for each index */
  int64_t indexed_rows; /* of the matrix that the indices name: `in` of a gather, and `out` of a scatter */
  int64_t hidden;
  const void* in;
  const void* indices;
  void* out;
  const int32_t* valid_rows; /* optional, [1] */
  /* For gather_scale and gather_scale_quant. */
  int64_t experts;
  const void* scores;     /* [indexed_rows, experts] of the dtype */
  const void* expert_ids; /* [rows] of index_dtype */
  /* For gather_scale_quant, whose `out` is e4m3. */
  float* scales;      /* out, [rows] */
  const float* bound; /* optional, [1] */
} mbk_rows_args;
mbk_status mbk_gather(const mbk_rows_args* args, void* stream);
mbk_status mbk_scatter_add(const mbk_rows_args* args, void* stream);
mbk_status mbk_gather_scale(const mbk_rows_args* args, void* stream);
mbk_status mbk_gather_scale_quant(const mbk_rows_args* args, void* stream);

/* These two are as kernels/shuffling/shuffling.hpp says. */
typedef struct {
  const char* score_dtype;
  int64_t tokens;
  int64_t experts;
  int64_t top_k;
  int64_t expert_start;
  int64_t expert_end;
  int64_t stable;
  const void* scores;          /* [tokens, experts] */
  const int32_t* valid_tokens; /* optional, [1] */
  int32_t* counts;             /* out, [experts + 2] */
  int32_t* expert_ids;         /* out, [tokens x top_k] */
  int32_t* token_ids;          /* out, the same */
  void* scratch;
} mbk_index_shuffling_args;
mbk_status mbk_index_shuffling(const mbk_index_shuffling_args* args, void* stream);
mbk_status mbk_index_shuffling_scratch_bytes(const mbk_index_shuffling_args* args, int64_t* bytes);

typedef struct {
  int64_t rows;
  int64_t hidden;
  int64_t ranks;
  int64_t experts;
  int64_t expert_start;
  int64_t expert_end;
  int64_t padded;
  const void* in;        /* [rows, hidden] of 16 bits */
  const int32_t* counts; /* [ranks, experts] */
  void* out;             /* the same as `in` */
  int32_t* totals;       /* optional out, [expert_end - expert_start + 1] */
} mbk_block_shuffling_args;
mbk_status mbk_combine_shuffling(const mbk_block_shuffling_args* args, void* stream);
mbk_status mbk_split_shuffling(const mbk_block_shuffling_args* args, void* stream);

#ifdef __cplusplus
}
#endif

#endif /* MOEBENCH_C_H */
