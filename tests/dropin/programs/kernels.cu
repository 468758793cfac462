// A kernel's attributes and limits, symbols, and what is left after a reset or a failure.
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>

#include "common.h"

__device__ int counter = 3;
__constant__ int table[4] = {1, 2, 3, 4};
__managed__ int shared_counter = 8;

__global__ void __launch_bounds__(64) bounded(int* out) {
    __shared__ int fixed[256];
    fixed[threadIdx.x] = table[threadIdx.x % 4];
    __syncthreads();
    *out = fixed[0];
}
__global__ void count() { atomicAdd(&counter, 1); }
__global__ void fail(int how, int* stray) {
    printf("before failing\n");
    if (how == 0) assert(false);
    if (how == 1) __trap();
}

static int counted() {
    int value = 0;
    DO(cudaMemcpyFromSymbol(&value, counter, 4));
    return value;
}

static void limits() {
    int *out = zeros<int>(1), blocks, grid, block;
    cudaFuncAttributes attributes;
    DO(cudaFuncGetAttributes(&attributes, bounded));
    VALUE(attributes.maxThreadsPerBlock), VALUE(attributes.sharedSizeBytes), VALUE(attributes.ptxVersion);
    VALUE(attributes.maxDynamicSharedSizeBytes), VALUE(attributes.preferredShmemCarveout), VALUE(attributes.numRegs > 0);
    VALUE(attributes.constSizeBytes);
    SHOW((bounded<<<1, 65>>>(out), cudaGetLastError()));
    SHOW((bounded<<<1, 64, 47 * 1024>>>(out), cudaGetLastError()));
    SHOW((bounded<<<1, 64, 47 * 1024 + 1>>>(out), cudaGetLastError()));
    SHOW(cudaFuncSetAttribute(bounded, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
    SHOW(cudaFuncSetAttribute(bounded, cudaFuncAttributeMaxDynamicSharedMemorySize, 100));
    SHOW((bounded<<<1, 64, 101>>>(out), cudaGetLastError()));
    SHOW(cudaFuncSetAttribute(bounded, cudaFuncAttributePreferredSharedMemoryCarveout, 101));
    SHOW(cudaLaunchKernel((void*)limits, 1, 1, nullptr, 0, nullptr));
    SHOW(cudaLaunchKernel((void*)nullptr, 1, 1, nullptr, 0, nullptr));
    SHOW(cudaFuncGetAttributes(&attributes, (void*)limits));
    SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, bounded, 128, 0));
    VALUE(blocks > 0);
    SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, count, 2048, 0));
    VALUE(blocks);
    SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, count, 32, 1 << 20));
    VALUE(blocks);
    SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, count, 0, 0));
    DO(cudaOccupancyMaxPotentialBlockSize(&grid, &block, bounded));
    VALUE(block), VALUE(grid > 0);
    const char* text;
    DO(cudaFuncGetName(&text, count));
    printf("%s\n", text);
    for (int threads = 1; threads <= 7; threads++) count<<<1, threads>>>();
    VALUE(counted());
    SHOW(cudaMemcpyToSymbol(counter, &blocks, 4, 0, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpyFromSymbol(&blocks, shared_counter, 4));
    VALUE(blocks);

    DO(cudaDeviceReset());
    VALUE(counted());
    SHOW(cudaFree(out));
    count<<<2, 3>>>();
    VALUE(counted());
}

// Each in a process of its own, before this one has started CUDA.
static void failure(int how) {
    if (!fork()) {
        cudaStream_t stream = new_stream();
        int device;
        fail<<<1, 1, 0, stream>>>(how, nullptr);
        SHOW(cudaStreamSynchronize(stream));
        SHOW(cudaGetLastError());
        SHOW(cudaGetLastError());
        SHOW(cudaGetDevice(&device));
        SHOW((count<<<1, 1>>>(), cudaGetLastError()));
        SHOW(cudaStreamQuery(stream));
        SHOW(cudaDeviceReset());
        _exit(0);
    }
    wait(nullptr);
}

int main() {
    failure(0);
    failure(1);
    limits();
}
