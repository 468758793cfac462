// nvcc -arch=sm_80 -O3 -ptx kernels.cu
//
// The kernels of `ptxlate doctor`. Each leans on another part of the GPU, so that a failure says where.
#include <cuda_fp16.h>
#include <stdint.h>

// Byte permutes and dot products. One thread for each word.
extern "C" __global__ void integers(const uint32_t* in, int* out) {
    const uint32_t a = in[threadIdx.x], b = in[threadIdx.x ^ 1];
    out[threadIdx.x] = __dp4a((int)__byte_perm(a, b, b >> 8), (int)b, __popc(a)) + a / (b >> 20 | 1);
}

// Rounding modes, division and conversion to half.
extern "C" __global__ void floats(const float* in, float* out) {
    const float a = in[threadIdx.x], b = in[threadIdx.x ^ 1];
    out[threadIdx.x] = __fmaf_rd(__fdiv_rn(a, b), __half2float(__float2half_rn(b)), __fmul_ru(a, b));
}

// Shuffles, shared memory, a barrier and an atomic: the sum of all words, plus the count of odd ones.
extern "C" __global__ void warps(const uint32_t* in, uint32_t* total) {
    __shared__ uint32_t sums[32];
    uint32_t sum = in[blockIdx.x * blockDim.x + threadIdx.x];
    const int odd = __popc(__ballot_sync(~0u, sum & 1));
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
    if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum + odd;
    __syncthreads();
    if (threadIdx.x < blockDim.x / 32) atomicAdd(total, sums[threadIdx.x]);
}

// Module variables, a call, and an array in local memory.
__constant__ uint32_t primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
__device__ const uint32_t* table = primes;

__device__ __noinline__ uint32_t pick(const uint32_t* values, uint32_t index) { return values[index % 8]; }

extern "C" __global__ void calls(const uint32_t* in, uint32_t* out) {
    uint32_t products[8];
    for (int i = 0; i < 8; i++) products[i] = in[threadIdx.x] * pick(table, i);
    out[threadIdx.x] = pick(products, in[threadIdx.x] >> 4);
}

// One f16 matrix product by one warp, on small whole numbers. RDNA3 is a few ulps off even on those.
extern "C" __global__ void matrix(const uint32_t* in, float* out) {
    uint32_t r[6];
    for (int i = 0; i < 6; i++) {
        const uint32_t bits = in[threadIdx.x] >> 5 * i;
        const __half2 pair = __floats2half2_rn((bits & 7) - 3.0f, bits >> 3 & 3);
        r[i] = *(const uint32_t*)&pair;
    }
    float d[4] = {};
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
        "{%0,%1,%2,%3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]), "r"(r[4]), "r"(r[5]));
    for (int i = 0; i < 4; i++) out[4 * threadIdx.x + i] = d[i];
}
