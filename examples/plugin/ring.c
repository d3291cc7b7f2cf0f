/* A plug-in with one variant: an allreduce on the CPU that passes each rank's array round a ring. */
#include <moebench/plugin.h>
#include <mpi.h>
#include <stdlib.h>

static size_t array_bytes(const MoebenchCase* c) {
  return (size_t)moebench_number(c, "elements") * sizeof(float);
}

static int plan(MoebenchCase* c) {
  if (c->device.device_type != kDLCPU) return moebench_say(c, MOEBENCH_DECLINED, "runs on the CPU");
  if (strcmp(moebench_text(c, "dtype"), "fp32") != 0) return moebench_say(c, MOEBENCH_DECLINED, "needs fp32");
  if (moebench_number(c, "bias") != 0) return moebench_say(c, MOEBENCH_DECLINED, "adds no bias");
  c->memory_bytes = (int64_t)array_bytes(c) * c->ranks;
  return MOEBENCH_OK;
}

/* Untimed. The state has room for the arrays of all ranks. */
static int prepare(MoebenchCase* c) {
  c->state = malloc(array_bytes(c) * c->ranks);
  return c->state ? MOEBENCH_OK : moebench_say(c, MOEBENCH_DECLINED, "out of memory");
}

/* Timed. With CUDA, this would launch kernels on (cudaStream_t)c->stream. */
static int enqueue(MoebenchCase* c) {
  const DLTensor* x = moebench_tensor(c, c->set, "x");
  float* y = moebench_tensor(c, c->set, "y")->data;
  float* all = c->state;
  const int count = (int)x->shape[0];
  const int next = (c->rank + 1) % c->ranks;
  const int previous = (c->rank + c->ranks - 1) % c->ranks;

  memcpy(all + (size_t)c->rank * count, x->data, count * sizeof(float));
  for (int step = 1; step < c->ranks; ++step) {
    float* sent = all + (size_t)((next - step + c->ranks) % c->ranks) * count;
    float* received = all + (size_t)((c->rank - step + c->ranks) % c->ranks) * count;
    if (MPI_Sendrecv(sent, count, MPI_FLOAT, next, 0, received, count, MPI_FLOAT, previous, 0,
                     MPI_Comm_f2c((MPI_Fint)c->mpi_comm), MPI_STATUS_IGNORE) != MPI_SUCCESS) {
      return moebench_say(c, MOEBENCH_FAILED, "MPI_Sendrecv failed");
    }
  }
  /* All ranks add in the same order, since their results must have the same bits. */
  for (int i = 0; i < count; ++i) {
    float sum = 0;
    for (int rank = 0; rank < c->ranks; ++rank) sum += all[(size_t)rank * count + i];
    y[i] = sum;
  }
  return MOEBENCH_OK;
}

static int release(MoebenchCase* c) {
  free(c->state);
  return MOEBENCH_OK;
}

const MoebenchPlugin* moebench_plugin(void) {
  static const MoebenchVariant ring = {
      .name = "my-ring", .ops = "allreduce", .plan = plan, .prepare = prepare, .enqueue = enqueue, .release = release};
  static const MoebenchPlugin plugin = {MOEBENCH_PLUGIN_ABI, 1, &ring};
  return &plugin;
}
