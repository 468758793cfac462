// The CPU time of a launch with three pointers and two integers: on HIP directly, and in each of CUDA's ways.
#include <cuda.h>

#include <algorithm>
#include <cstdio>
#include <ctime>

extern "C" int hipModuleLaunchKernel(void *, int, int, int, int, int, int, int, void *, void **, void **);

__global__ void add(float *sum, const float *a, const float *b, int rows, int columns) {
    if (threadIdx.x < rows * columns) sum[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x];
}

// In the quickest round.
template <class Launch>
double microseconds(Launch launch) {
    const int rounds = 15, launches = 100000;
    clock_t least = CLOCKS_PER_SEC * 1000;
    for (int round = 0; round < rounds; round++) {
        clock_t start = clock();
        for (int i = 0; i < launches; i++) launch();
        least = std::min(least, clock() - start);
    }
    return 1e6 * least / CLOCKS_PER_SEC / launches;
}

int main() {
    float *x;
    int n = 8;
    void *arguments[] = {&x, &x, &x, &n, &n};
    cudaStream_t stream;
    cudaFunction_t function;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaMalloc(&x, 256);
    cudaStreamCreate(&stream);
    cudaGetFuncBySymbol(&function, (void *)add);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (int i = 0; i < 10; i++) add<<<1, 64, 0, stream>>>(x, x, x, n, n);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);

    double direct =
        microseconds([&] { hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, stream, arguments, 0); });
    auto show = [&](const char *way, double time) {
        printf("%-24s %.3f µs, %.3f more\n", way, time, time - direct);
    };
    printf("%-24s %.3f µs\n", "hipModuleLaunchKernel", direct);
    show("<<<...>>>", microseconds([&] { add<<<1, 64, 0, stream>>>(x, x, x, n, n); }));
    show("cuLaunchKernel",
         microseconds([&] { cuLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, stream, arguments, 0); }));
    show("a graph's node", microseconds([&] { cudaGraphLaunch(executable, stream); }) / 10);
    return cudaGetLastError();
}
