// Cooperative groups and libcu++. Each kernel runs as 2 blocks of 128 threads with 4 words each.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>

namespace cg = cooperative_groups;
#define KERNEL(name) extern "C" __global__ void name(const unsigned* in, unsigned* out)

__device__ int first() { return cg::this_grid().thread_rank() * 4; }

KERNEL(tiles) {
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    auto eight = cg::tiled_partition<8>(warp);
    unsigned x = in[first()];
    out[first()] = cg::reduce(warp, x, cg::plus<unsigned>());
    out[first() + 1] = cg::reduce(eight, (int)x, cg::greater<int>()) + eight.shfl_down(x, 3);
    out[first() + 2] = cg::inclusive_scan(eight, x) ^ cg::exclusive_scan(warp, x);
    out[first() + 3] = eight.ballot(x & 1) | eight.match_any(x & 3) << 8 | warp.any(x < 1 << 27) << 16;
}

KERNEL(tiles_of_several_warps) {
    auto pair = cg::tiled_partition<64>(cg::this_thread_block());
    unsigned x = in[first()];
    out[first()] = cg::reduce(pair, x, cg::bit_xor<unsigned>());
    pair.sync();
    out[first() + 1] = pair.shfl(x, 37);
}

KERNEL(partitions) {
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    unsigned x = in[first()];
    auto labelled = cg::labeled_partition(warp, x % 5);
    auto half = cg::binary_partition(warp, x >> 31);
    out[first()] = labelled.size() << 8 | labelled.thread_rank();
    out[first() + 1] = cg::reduce(labelled, x, cg::plus<unsigned>());
    out[first() + 2] = half.shfl(x, 0);
    out[first() + 3] = half.ballot(x & 2);
}

KERNEL(copies) {
    __shared__ alignas(16) unsigned tile[512];
    auto block = cg::this_thread_block();
    cg::memcpy_async(block, tile, in + blockIdx.x * 512, sizeof tile);
    cg::wait(block);
    for (int i = 0; i < 4; i++) out[first() + i] = tile[511 - threadIdx.x * 4 - i];
}

KERNEL(barrier_and_pipeline) {
    __shared__ alignas(16) unsigned tile[512];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> gate;
    if (threadIdx.x == 0) init(&gate, blockDim.x);
    __syncthreads();
    auto pipe = cuda::make_pipeline();
    pipe.producer_acquire();
    cuda::memcpy_async(tile + threadIdx.x * 4, in + first(), cuda::aligned_size_t<16>(16), pipe);
    pipe.producer_commit();
    pipe.consumer_wait();
    gate.arrive_and_wait();
    for (int i = 0; i < 4; i++) out[first() + i] = tile[(threadIdx.x * 37 + i) % 512];
}

KERNEL(atomic_references) {
    __shared__ unsigned total;
    if (threadIdx.x == 0) total = 0;
    __syncthreads();
    unsigned x = in[first()];
    cuda::atomic_ref<unsigned, cuda::thread_scope_block>(total).fetch_add(x, cuda::memory_order_acq_rel);
    cuda::atomic_ref<unsigned, cuda::thread_scope_device>(out[1]).fetch_min(x);
    cuda::atomic_ref<unsigned char, cuda::thread_scope_device>(*(unsigned char*)(out + 2)).fetch_xor(x);
    out[first()] = __syncthreads_count(x & 1);
    out[first() + 3] = total;
}
