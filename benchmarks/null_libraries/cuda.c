// The functions of a null CUDA 12 that must do more than return success, for llama.cpp to reach a launch.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Offsets in cudaDeviceProp.
enum { SIZE = 1032, WARP = 308, MAJOR = 360, MINOR = 364, PROCESSORS = 388, SHARED_OPT_IN = 696 };

int cudaGetDeviceCount(int *count) { return *count = 1, 0; }
int cudaGetDevice(int *device) { return *device = 0; }
int cuDeviceGetAttribute(int *value) { return *value = 0; }
int cudaMemGetInfo(size_t *available, size_t *total) { return *available = *total = 16ull << 30, 0; }
int cudaMalloc(void **pointer, size_t bytes) { return *pointer = aligned_alloc(256, bytes), 0; }
int cudaMallocHost(void **pointer, size_t bytes) { return cudaMalloc(pointer, bytes); }
int cudaLaunchKernel(void) { _exit(42); }

int cudaGetDeviceProperties_v2(int *words) {
    memset(words, 0, SIZE);
    words[WARP / 4] = 32, words[MAJOR / 4] = 8, words[MINOR / 4] = 9;
    words[PROCESSORS / 4] = 48, words[SHARED_OPT_IN / 4] = 65536;
    return 0;
}
