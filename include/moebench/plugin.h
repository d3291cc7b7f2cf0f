/* The interface between moebench and a plug-in: a shared library whose kernels moebench verifies and times beside its
 * own. docs/plugins.md lists each operator's params and tensors. This header is C99 and C++, and needs no CUDA or MPI.
 *
 * For each case, all ranks call a variant's functions in the same order, on one thread:
 *
 *   plan                             before any device is open, and also under --dry-run
 *   prepare                          once
 *   stage, one run, collect          for each check; a run is a graph or calls of enqueue, and samples are runs too
 *   release                          on each rank where prepare succeeded
 */
#ifndef MOEBENCH_PLUGIN_H
#define MOEBENCH_PLUGIN_H

#include <dlpack/dlpack.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Goes up with any change to the structs below. moebench loads only plug-ins of its own version. */
#define MOEBENCH_PLUGIN_ABI 1

/* What a variant's functions return. Only plan and prepare may decline. */
enum { MOEBENCH_OK = 0, MOEBENCH_DECLINED = 1, MOEBENCH_FAILED = 2 };

/* Bits of MoebenchCase::needs. */
enum {
  MOEBENCH_NEEDS_EAGER = 1,         /* a call waits for the GPU, so no graph can hold it */
  MOEBENCH_NEEDS_IDS = 2,           /* the layer starts from topk_ids and topk_weights, not from logits */
  MOEBENCH_NEEDS_FIXED_ROUTING = 4, /* prepare reads ids or counts, which must then not change */
  MOEBENCH_NEEDS_FRESH_INPUT = 8    /* a call spoils its input, so only the first on a set after `stage` is right */
};

/* Bits of MoebenchCase::roundings: what the variant rounds beyond the operator's contract. */
enum {
  MOEBENCH_ROUNDS_PARTIAL_SUMS = 1, /* sums over ranks or experts are rounded to the case's dtype after each term */
  MOEBENCH_ROUNDS_WEIGHTS = 2,      /* a quantised weight times its scales is rounded to the dtype */
  MOEBENCH_ROUNDS_OWN_CAST = 4,     /* the layer casts its tokens to fp8 with other arithmetic, such as a division */
  MOEBENCH_ROUNDS_NO_CAST = 8       /* the layer keeps 16-bit activations beside fp8 weights */
};

typedef struct MoebenchParam {
  const char* name;
  const char* text;
  double number; /* 1 and 0 for true and false; NaN for other text */
} MoebenchParam;

typedef struct MoebenchTensor {
  const char* name;
  /* bf16, fp16, fp32, int32, int64, uint8, e4m3, e8m0, e2m1x2 or uint4x2. Older DLPack headers have no codes for the
   * last four, so with any header they are bytes (kDLUInt, 8 bits). x2 is two values in a byte, the first in its low
   * bits. */
  const char* type;
  DLTensor dl; /* row-major and without gaps; byte_offset is 0 */
} MoebenchTensor;

/* One variant's view of one case. It stays at one address from prepare to release. */
typedef struct MoebenchCase {
  /* Given from plan on, and there the same on all ranks. */
  void* context; /* the variant's */
  const char* op;
  const MoebenchParam* params; /* prepare gets further ones, of this rank */
  int32_t param_count;
  int32_t ranks;
  DLDevice device; /* kDLCPU or kDLCUDA; from prepare on with the GPU's number */

  /* Given from prepare on. */
  int32_t rank;
  int32_t node;
  int64_t mpi_comm;        /* all ranks, for this variant alone: MPI_Comm_f2c((MPI_Fint)mpi_comm) */
  void* stream;            /* a cudaStream_t; NULL on the CPU */
  int32_t multiprocessors; /* the most that may hold waiting blocks: fewer than the GPU's where ranks share it */
  int32_t sets;            /* copies of the tensors, over which calls rotate to keep the cache cold */
  int32_t tensor_count;
  const MoebenchTensor* tensors; /* [sets][tensor_count] */

  /* Given to each function that works on a set. */
  int32_t set;
  int32_t calls; /* for capture */
  void* graph;   /* a cudaGraph_t: what capture sets, and for collect the one that ran, or NULL after enqueue */

  /* Set by plan, to the same values on all ranks. */
  uint32_t needs;
  uint32_t roundings;
  int64_t memory_bytes;     /* of the device, that prepare will allocate once */
  int64_t set_memory_bytes; /* and for each set, such as for repacked weights */

  /* Set by the variant at any time. */
  void* state;
  char note[256];     /* for the record, such as a library's version or a tactic */
  char message[1024]; /* why it declines or fails */
} MoebenchCase;

typedef int (*MoebenchFunction)(MoebenchCase*);

/* Only `name`, `ops` and `enqueue` are required. Only enqueue and captured graphs are timed. */
typedef struct MoebenchVariant {
  const char* name; /* up to 48 letters, digits and . _ + - */
  const char* ops;  /* those that it computes, with commas between them: "gemm1,gemm2" */
  void* context;

  /* Declines the case, or says what it needs and rounds. Quick, and without communication. */
  MoebenchFunction plan;
  /* Allocates, repacks, compiles and warms up. Weights never change after it; all other inputs do. */
  MoebenchFunction prepare;
  /* One call on the tensors of `set`. On a GPU it only enqueues on `stream`, which is usually being captured. */
  MoebenchFunction enqueue;
  /* In place of moebench's capture of enqueue: sets `graph` to `calls` calls back to back, of which call i uses the set
   * i % sets. The graph stays the variant's, and what it uses must live until release. */
  MoebenchFunction capture;
  /* Inputs have been written to all sets: copies them to where the variant wants them, and poisons its own outputs. */
  MoebenchFunction stage;
  /* Copies outputs that the variant keeps in its own memory or layout to the tensors of `set`. */
  MoebenchFunction collect;
  /* Required for combine and round_trip, before each stage: one dispatch of `set`, with its outputs written. */
  MoebenchFunction dispatch;
  MoebenchFunction release;
} MoebenchVariant;

typedef struct MoebenchPlugin {
  int32_t abi; /* MOEBENCH_PLUGIN_ABI; the first field in every version */
  int32_t variant_count;
  const MoebenchVariant* variants;
} MoebenchPlugin;

/* The one function that a plug-in exports. What it returns must live as long as the process. */
__attribute__((visibility("default"))) const MoebenchPlugin* moebench_plugin(void);

/* NULL if the case has no such param. */
static inline const MoebenchParam* moebench_param(const MoebenchCase* c, const char* name) {
  for (int32_t i = 0; i < c->param_count; ++i) {
    if (strcmp(c->params[i].name, name) == 0) return &c->params[i];
  }
  return NULL;
}

/* "" if the case has no such param. */
static inline const char* moebench_text(const MoebenchCase* c, const char* name) {
  const MoebenchParam* param = moebench_param(c, name);
  return param ? param->text : "";
}

/* 0 if the case has no such param. */
static inline double moebench_number(const MoebenchCase* c, const char* name) {
  const MoebenchParam* param = moebench_param(c, name);
  return param ? param->number : 0;
}

/* NULL if the case has no such tensor. */
static inline const DLTensor* moebench_tensor(const MoebenchCase* c, int32_t set, const char* name) {
  for (int32_t i = set * c->tensor_count; i < (set + 1) * c->tensor_count; ++i) {
    if (strcmp(c->tensors[i].name, name) == 0) return &c->tensors[i].dl;
  }
  return NULL;
}

/* return moebench_say(c, MOEBENCH_DECLINED, "needs bf16"); */
static inline int moebench_say(MoebenchCase* c, int status, const char* message) {
  snprintf(c->message, sizeof c->message, "%s", message);
  return status;
}

#ifdef __cplusplus
}
#endif

#endif
