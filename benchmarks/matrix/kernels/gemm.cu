// nvcc -arch=sm_80 -O3 -ptx gemm.cu
//
// C[m x n] = A[m x k] B. Four warps make 64 x 64 of C, from 64 bytes of each line at a time.
// For AMD GPUs, tiles_amd.h goes in front of this file.
#ifdef __NVCC__
#include "tiles_ptx.h"
#endif

constexpr int THREADS = 4 * WAVE, PITCH = 80, WIDE_PITCH = 144;

template <int ROWS, int CHUNKS> INLINE void stage(char *tile, int pitch, const char *from, unsigned stride) {
#pragma unroll
    for (int round = 0; round < ROWS * CHUNKS / THREADS; round++) {
        const unsigned i = round * THREADS + threadIdx.x, row = i / CHUNKS, byte = i % CHUNKS * 16;
        *(uint4 *)(tile + row * pitch + byte) = *(const uint4 *)(from + (row * stride + byte));
    }
}

// B is [n x k], or with ACROSS [k x n].
template <class Sum, bool ACROSS> INLINE void gemm(const char *a, const char *b, Sum *c, int n, int bytes) {
    __shared__ __align__(16) char a_tile[64 * PITCH], b_tile[64 * PITCH];
    const int lane = threadIdx.x % WAVE, top = threadIdx.x / WAVE / 2 * 32, left = threadIdx.x / WAVE % 2 * 32;
    a += blockIdx.y * 64 * bytes;
    b += blockIdx.x * 64 * (ACROSS ? 2 : bytes);
    Sums<Sum> sums[2][2] = {};
#pragma unroll 1
    for (int at = 0; at < bytes; at += 64) {
        stage<64, 4>(a_tile, PITCH, a + at, bytes);
        if (ACROSS) stage<32, 8>(b_tile, WIDE_PITCH, b + at * n, 2 * n);
        else stage<64, 4>(b_tile, PITCH, b + at, bytes);
        __syncthreads();
#pragma unroll
        for (int step = 0; step < 2; step++) {
            Factor x[2], y[2];
            for (int i = 0; i < 2; i++) {
                x[i] = load(a_tile + (top + 16 * i) * PITCH + 32 * step, PITCH, lane);
                y[i] = ACROSS ? load_across(b_tile + 16 * step * WIDE_PITCH + 2 * (left + 16 * i), WIDE_PITCH, lane)
                              : load(b_tile + (left + 16 * i) * PITCH + 32 * step, PITCH, lane);
            }
            for (int i = 0; i < 4; i++) multiply(sums[i / 2][i % 2], x[i / 2], y[i % 2]);
        }
        __syncthreads();
    }
    c += (64 * blockIdx.y + top) * n + 64 * blockIdx.x + left;
#pragma unroll
    for (int i = 0; i < 4; i++)
#pragma unroll
        for (int e = 0; e < Sums<Sum>::COUNT; e++)
            c[(i / 2 * 16 + Sums<Sum>::row(lane, e)) * n + i % 2 * 16 + Sums<Sum>::column(lane, e)] = sums[i / 2][i % 2].x[e];
}

#define KERNEL(name, Sum, across)                                                                                 \
    extern "C" __global__ void __launch_bounds__(THREADS) name(const char *a, const char *b, Sum *c, int n, int bytes) { \
        gemm<Sum, across>(a, b, c, n, bytes);                                                                     \
    }

KERNEL(gemm_f16, float, false)
KERNEL(gemm_f16_across, float, true)
KERNEL(gemm_s8, int, false)
