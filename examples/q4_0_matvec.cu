// nvcc -arch=sm_80 -O3 -ptx q4_0_matvec.cu
//
// y = W x, for weights in ggml's q4_0 format. One warp works on each row.
#include <cuda_fp16.h>
#include <stdint.h>

// 32 weights. Weight i is scale * (nibble - 8): the low half of byte i, or the high half of byte i - 16.
struct Block {
    __half scale;
    uint16_t nibbles[8];
};

// Launch with blocks of (32, n) threads, and rows / n of them, rounded up.
extern "C" __global__ void q4_0_matvec(const Block* __restrict__ weights, const float* __restrict__ x,
                                       float* __restrict__ y, int rows, int columns) {
    const int row = blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= rows) return;

    const int blocks = columns / 32;
    const int part = threadIdx.x % 4;  // four threads share a block, and take four bytes each
    float sum = 0;
    for (int index = threadIdx.x / 4; index < blocks; index += 8) {
        const Block& block = weights[(size_t)row * blocks + index];
        const uint32_t bytes = block.nibbles[2 * part] | (uint32_t)block.nibbles[2 * part + 1] << 16;
        const float4 low = ((const float4*)x)[8 * index + part];
        const float4 high = ((const float4*)x)[8 * index + 4 + part];
        const float inputs[8] = {low.x, high.x, low.y, high.y, low.z, high.z, low.w, high.w};
        float dot = 0;
#pragma unroll
        for (int i = 0; i < 8; i++) dot += (float)((int)(bytes >> 4 * i & 15) - 8) * inputs[i];
        sum += __half2float(block.scale) * dot;
    }
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
    if (threadIdx.x == 0) y[row] = sum;
}
