#define KERNEL extern "C" __global__ void
#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")
#define COUNTED "mbarrier::complete_tx::bytes"

extern __shared__ __align__(16) unsigned memory[];

__device__ inline unsigned at(const void* p) { return __cvta_generic_to_shared(p); }
__device__ inline size_t global(const void* p) { return __cvta_generic_to_global(p); }

struct Barrier {
  unsigned long long state;
  __device__ void start(unsigned count) {
    PTX("mbarrier.init.shared.b64 [%0], %1; fence.mbarrier_init.release.cluster;", "r"(at(this)), "r"(count));
  }
  __device__ void arrive() { PTX("mbarrier.arrive.shared.b64 _, [%0];", "r"(at(this))); }
  __device__ void expect(unsigned bytes) {
    PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(at(this)), "r"(bytes));
  }
  __device__ void wait(unsigned parity) {
    PTX("{.reg .pred p; again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [%0], %1; @!p bra again;}",
        "r"(at(this)), "r"(parity));
  }
};

__device__ inline bool elected() {
  unsigned is_first = 0;
  asm volatile("{.reg .pred p; elect.sync _|p, -1; @p mov.u32 %0, 1;}" : "+r"(is_first));
  return is_first;
}

__device__ inline void publish() {
  PTX("fence.proxy.async;");
  __syncthreads();
}

__device__ inline void finish_writes() { PTX("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"); }

__device__ inline void copy_in(void* to, const void* from, unsigned bytes, Barrier& done) {
  PTX("cp.async.bulk.shared::cluster.global." COUNTED " [%0], [%1], %2, [%3];", "r"(at(to)), "l"(global(from)),
      "r"(bytes), "r"(at(&done)));
}

__device__ inline void copy_out(void* to, const void* from, unsigned bytes) {
  PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;", "l"(global(to)), "r"(at(from)), "r"(bytes));
}

__device__ inline void fill(unsigned* to, const unsigned* from, unsigned words) {
#pragma unroll 1
  for (unsigned i = threadIdx.x; i < words; i += blockDim.x) to[i] = from[i];
}
