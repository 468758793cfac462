// Launches that need more than a dispatch: cooperative ones, much shared memory, and a kernel that waits for the host.
#include <cooperative_groups.h>

#include "common.h"

__global__ void rotate(int* cells) {
    cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    int taken = cells[(blockIdx.x + 1) % gridDim.x];
    grid.sync();
    if (threadIdx.x == 0) cells[blockIdx.x] = taken;
}

__global__ void reverse(int* out, int words) {
    extern __shared__ int room[];
    room[threadIdx.x * (words / 4)] = threadIdx.x + blockIdx.x;
    __syncthreads();
    out[4 * blockIdx.x + threadIdx.x] = room[(3 - threadIdx.x) * (words / 4)];
}

__global__ void echo(volatile int* words) {
    words[1] = 1;
    __threadfence_system();
    while (!words[0]);
    words[1] = words[0];
}

int main() {
    int *cells = upload<int>({1, 2, 3}), *out = zeros<int>(8), *words;
    cudaStream_t stream = new_stream();
    cudaLaunchAttribute cooperative = {cudaLaunchAttributeCooperative};
    cooperative.val.cooperative = 1;
    cudaLaunchConfig_t configuration = {3, 32, 0, stream, &cooperative, 1};
    DO(cudaLaunchKernelEx(&configuration, rotate, cells));
    dump("rotated", cells, 3);
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    DO(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    DO(cudaLaunchKernelEx(&configuration, rotate, cells));
    DO(cudaStreamEndCapture(stream, &graph));
    DO(cudaGraphInstantiate(&executable, graph));
    DO(cudaGraphLaunch(executable, 0));
    dump("by a graph", cells, 3);

    DO(cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, 200 << 10));
    for (int bytes : {1 << 10, 200 << 10, 96 << 10}) {
        int blocks;
        DO(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, reverse, 4, bytes));
        VALUE(blocks > 0);
        DO(cudaMemset(out, 0, 32));
        reverse<<<2, 4, bytes>>>(out, bytes / 4);
        dump("through shared memory", out, 8);
    }

    DO(cudaMallocHost(&words, 8));
    words[0] = words[1] = 0;
    echo<<<1, 1>>>(words);
    while (!((volatile int*)words)[1]);
    *(volatile int*)words = 42;
    DO(cudaDeviceSynchronize());
    VALUE(words[1]);
}
