// nvcc -ptx -arch=compute_90a clusters.cu
#include "common.h"

#define SPECIAL(name) ({ unsigned value; asm volatile("mov.u32 %0, %%" name ";" : "=r"(value)); value; })
#define PACKED(name) (SPECIAL(name ".x") | SPECIAL(name ".y") << 10 | SPECIAL(name ".z") << 20)

__device__ inline void meet() { PTX("barrier.cluster.arrive; barrier.cluster.wait;"); }
__device__ inline unsigned rank() { return __clusterRelativeBlockRank(); }
__device__ inline unsigned next() { return (rank() + 1) % __clusterSizeInBlocks(); }
template <class T> __device__ inline T* in_block(T* p, unsigned r) { return (T*)__cluster_map_shared_rank(p, r); }

__device__ inline unsigned theirs(const void* p, unsigned r) {
  unsigned address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(at(p)), "r"(r));
  return address;
}

__device__ __noinline__ unsigned owners() {
  __shared__ unsigned own;
  unsigned* far = in_block(&own, next());
  unsigned* end = in_block(memory + SPECIAL("dynamic_smem_size") / 4, next());
  return __cluster_query_shared_rank(&own) | __cluster_query_shared_rank(far) << 8 |
         __cluster_query_shared_rank(in_block(far, 0)) << 16 | __cluster_query_shared_rank(end) << 24;
}

KERNEL places(unsigned* out) {
  unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  out += 12 * (block * blockDim.x * blockDim.y * blockDim.z + thread);
  *out++ = PACKED("tid"), *out++ = PACKED("ntid"), *out++ = PACKED("ctaid"), *out++ = PACKED("nctaid");
  *out++ = PACKED("clusterid"), *out++ = PACKED("nclusterid");
  *out++ = PACKED("cluster_ctaid"), *out++ = PACKED("cluster_nctaid");
  *out++ = rank() | __clusterSizeInBlocks() << 8 | SPECIAL("laneid") << 16 | __clusterDimIsSpecified() << 24;
  *out++ = SPECIAL("dynamic_smem_size"), *out++ = __ballot_sync(~0u, thread % 3), *out++ = owners();
}

// The bins are spread over the cluster's dynamic shared memory, `spacing` words apart.
KERNEL histogram(unsigned* out, const unsigned* in, unsigned spacing) {
  __shared__ unsigned total;
  unsigned t = threadIdx.x, value = in[blockIdx.x * blockDim.x + t];
  if (t < 16) memory[t * spacing] = total = 0;
  meet();
  atomicAdd(in_block(memory, value % __clusterSizeInBlocks()) + (value >> 8) % 16 * spacing, 1);
  PTX("red.relaxed.cluster.shared::cluster.add.u32 [%0], %1;", "r"(theirs(&total, next())), "r"(value));
  meet();
  if (t < 16) out[16 * blockIdx.x + t] = memory[t * spacing] + total;
}

// Blocks pass different numbers of their own barriers, and the last warp of some leaves early.
KERNEL own_barriers(unsigned* out, const unsigned* in) {
  __shared__ unsigned ring[64];
  unsigned t = threadIdx.x, i = blockIdx.x * blockDim.x + t, value = in[i];
  if (rank() % 2 && t >= blockDim.x - 32) return;
#pragma unroll 1
  for (unsigned round = 0; round < rank() % 3; round++) {
    if (t < 64) ring[t] = value;
    value += __syncthreads_count(value & 1);
    value = 3 * value + ring[63 - t % 64];
    __syncthreads();
  }
  if (t < 32) {
    ring[t] = value;
    PTX("bar.arrive 3, 64;");
  } else if (t < 64) {
    PTX("bar.sync 3, 64;");
    ring[t] = value + ring[t - 32];
  }
  meet();
  out[i] = value + in_block(ring, next())[t % 64];
  meet();
}

// Between its arrival and its wait, a block waits for what block 0 does after its own wait.
KERNEL split_barrier(unsigned* out, const unsigned* in) {
  __shared__ Barrier told;
  __shared__ unsigned words[256];
  unsigned t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  if (t == 0) told.start(1);
  words[t] = in[i];
  __syncthreads();
  PTX("barrier.cluster.arrive.release.aligned;");
  if (rank()) told.wait(0);
  PTX("barrier.cluster.wait.acquire.aligned;");
  if (rank() == 0 && t && t < __clusterSizeInBlocks())
    PTX("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];", "r"(theirs(&told, t)));
  out[i] = in_block(words, next())[blockDim.x - 1 - t];
  if (t >= 64) return;
  PTX("barrier.cluster.arrive;");
  if (t < 32) PTX("barrier.cluster.wait;");
}

// Every way of sending to the next block, counted at its one barrier.
KERNEL __cluster_dims__(1, 3, 1) send(unsigned* out, const unsigned* in) {
  __shared__ Barrier done;
  __shared__ __align__(16) unsigned source[64], target[1024];
  unsigned t = threadIdx.x, to = theirs(target, next()), barrier = theirs(&done, next());
  fill(source, in + 64 * blockIdx.y, 64);
  fill(target, in + 1024, 1024);
  if (t == 0) done.start(1), done.expect(64 * (16 + 8 + 3 * 4) + 6 * 128 + 64 * (rank() != 1));
  PTX("fence.proxy.async;");
  meet();
#define SEND(opcode, value, ...) PTX(opcode " [%0], " value ", [%1];", __VA_ARGS__)
#define STORE "st.async.weak.shared::cluster." COUNTED
#define RED "red.async.relaxed.cluster.shared::cluster." COUNTED
#define BULK ".shared::cluster.shared::cta." COUNTED
  SEND(STORE ".v4.u32", "{%2, 1, %2, 3}", "r"(to + 16 * t), "r"(barrier), "r"(source[t]));
  SEND("st.async." COUNTED ".b64", "%2", "l"(in_block(target, next()) + 256 + 2 * t), "l"(in_block(&done, next())),
       "l"(~0ull * t));
  SEND(RED ".add.u32", "%2", "r"(to + 1536 + t % 4 * 4), "r"(barrier), "r"(source[t]));
  SEND(RED ".min.s32", "%2", "r"(to + 1552 + t % 4 * 4), "r"(barrier), "r"(source[t]));
  SEND(RED ".xor.b32", "%2", "r"(to + 1568 + t % 4 * 4), "r"(barrier), "r"(source[t]));
  if (t == 5) {
#define SPAN(n) "[%2], 128", "r"(to + 2048 + 128 * n), "r"(barrier), "r"(at(source + 4 * n))
#define SEND_SPAN(...) SEND(__VA_ARGS__)
    SEND_SPAN("cp.async.bulk" BULK, SPAN(0));
    SEND_SPAN("cp.reduce.async.bulk" BULK ".add.u64", SPAN(1));
    SEND_SPAN("cp.reduce.async.bulk" BULK ".max.u32", SPAN(2));
    SEND_SPAN("cp.reduce.async.bulk" BULK ".inc.u32", SPAN(3));
    SEND_SPAN("cp.reduce.async.bulk" BULK ".and.b32", SPAN(4));
    PTX("cp.async.bulk.shared::cluster.global." COUNTED " [%0], [%2], 128, [%1];", "r"(to + 3072), "r"(barrier),
        "l"(global(in + 4 * blockIdx.y)));
    if (rank() == 1)
      PTX("cp.async.bulk.shared::cluster.global." COUNTED ".multicast::cluster [%0], [%1], 64, [%2], %3;",
          "r"(at(target + 960)), "l"(global(in + 8 * blockIdx.y)), "r"(at(&done)), "h"((unsigned short)5));
  }
  done.wait(0);
  fill(out + 1024 * blockIdx.y, target, 1024);
  meet();
}
