// nvcc -arch=sm_80 -O3 -ptx quantised_matmul.cu
//
// For each of ggml's formats: a fused mat-vec, and dequantisation ahead of an ordinary matrix product.
#include <cuda_fp16.h>
#include <stdint.h>

// Every format stores 32 weights in a block, and gives weight i as `block[i]`.
__device__ int nibble(const uint8_t* nibbles, int i) { return nibbles[i % 16] >> (i / 16 * 4) & 15; }

__device__ int five_bits(const uint8_t* nibbles, const uint8_t* top_bits, int i) {
    return nibble(nibbles, i) | (top_bits[i / 8] >> i % 8 & 1) << 4;
}

struct q4_0 {
    __half scale;
    uint8_t nibbles[16];
    __device__ float operator[](int i) const { return (float)scale * (nibble(nibbles, i) - 8); }
};

struct q4_1 {
    __half scale, minimum;
    uint8_t nibbles[16];
    __device__ float operator[](int i) const { return (float)scale * nibble(nibbles, i) + (float)minimum; }
};

struct q5_0 {
    __half scale;
    uint8_t top_bits[4], nibbles[16];
    __device__ float operator[](int i) const { return (float)scale * (five_bits(nibbles, top_bits, i) - 16); }
};

struct q5_1 {
    __half scale, minimum;
    uint8_t top_bits[4], nibbles[16];
    __device__ float operator[](int i) const {
        return (float)scale * five_bits(nibbles, top_bits, i) + (float)minimum;
    }
};

struct q8_0 {
    __half scale;
    int8_t values[32];
    __device__ float operator[](int i) const { return (float)scale * values[i]; }
};

struct f16 {
    __half values[32];
    __device__ float operator[](int i) const { return values[i]; }
};

// Launch with blocks of (32, n) threads: one warp for each row.
template <class Block>
__device__ void matvec(const Block* weights, const float* x, float* y, int rows, int columns) {
    const int row = blockIdx.x * blockDim.y + threadIdx.y, blocks = columns / 32;
    if (row >= rows) return;
    float sum = 0;
#pragma unroll 1
    for (int index = 0; index < blocks; index++)
        sum += weights[(size_t)row * blocks + index][threadIdx.x] * x[32 * index + threadIdx.x];
    for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
    if (threadIdx.x == 0) y[row] = sum;
}

// Launch with one thread for each weight.
template <class Block>
__device__ void dequantise(const Block* weights, float* values, unsigned count) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) values[i] = weights[i / 32][i % 32];
}

#define KERNELS(Block)                                                                                \
    extern "C" __global__ void matvec_##Block(const Block* w, const float* x, float* y, int rows,     \
                                              int columns) {                                          \
        matvec(w, x, y, rows, columns);                                                               \
    }                                                                                                 \
    extern "C" __global__ void dequantise_##Block(const Block* w, float* values, unsigned count) {    \
        dequantise(w, values, count);                                                                 \
    }

KERNELS(q4_0)
KERNELS(q4_1)
KERNELS(q5_0)
KERNELS(q5_1)
KERNELS(q8_0)
KERNELS(f16)
