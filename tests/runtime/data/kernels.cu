// nvcc -arch=sm_80 -O3 -ptx kernels.cu
#include <assert.h>
#include <stdint.h>
#include <stdio.h>

#define KERNEL extern "C" __global__ void

__device__ unsigned thread_number() {
    const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    return ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

KERNEL nothing() {}

KERNEL scale(float* values, float factor) { values[thread_number()] *= factor; }

KERNEL add(const float* a, const float* b, float* sums) {
    sums[thread_number()] = a[thread_number()] + b[thread_number()];
}

KERNEL number_threads(unsigned* out) { out[thread_number()] = thread_number(); }

extern "C" __global__ void __launch_bounds__(64) bounded(unsigned* out) { out[threadIdx.x] = 1; }

struct Record {
    int8_t small;
    double large;
    const int* pointer;
};

// Every size and alignment of parameter, with gaps between them.
KERNEL echo(double* out, int8_t a, double b, uint16_t c, float d, Record e, int f, int64_t g) {
    const double values[] = {(double)a, b, (double)c, d, (double)e.small, e.large, (double)*e.pointer, (double)f, (double)g};
    for (int i = 0; i < 9; i++) out[i] = values[i];
}

KERNEL gather(const int* const* table, int* out) { out[threadIdx.x] = *table[threadIdx.x]; }

KERNEL reverse(int* values) {
    extern __shared__ int staged[];
    staged[threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

__device__ int counter = 5;
__constant__ int steps[3] = {1, 10, 100};
__device__ const int* chosen = &steps[1];
__device__ __align__(1024) int aligned[2];

KERNEL count() { counter += *chosen; }

KERNEL report(int* out) {
    out[0] = counter;
    out[1] = steps[2];
    out[2] = aligned[1];
}

KERNEL greet(const char* name, long long wide, float real) {
    printf("thread %d: %-5s|%5.2f|%lld|%#x|%c|%*d|100%%\n", threadIdx.x, name, real, wide, 255, 'z', 4, -7);
}

KERNEL say(const char* text) { printf("%s\n", text); }

KERNEL insist(int limit) {
    if (threadIdx.x == 0) printf("before\n");
    assert(threadIdx.x < limit);
}

KERNEL take(char** blocks, size_t size) {
    char* block = blocks[thread_number()] = (char*)malloc(size);
    if (block) block[0] = block[size - 1] = 1;
}

KERNEL give_back(char** blocks) { free(blocks[thread_number()]); }
