// Each program prints what CUDA answers, and NAME.out is what it printed on an NVIDIA GPU.
// Include this after cuda.h and cuBLAS's headers.
#pragma once
#include <cuda_runtime.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

static const int line_buffered = setvbuf(stdout, nullptr, _IOLBF, 0);

inline const char* name(cudaError_t status) { return cudaGetErrorName(status); }
#ifdef CUDA_VERSION
inline const char* name(CUresult status) {
    const char* text = "?";
    cuGetErrorName(status, &text);
    return text;
}
#endif
#ifdef CUBLAS_VERSION
inline const char* name(cublasStatus_t status) { return cublasGetStatusName(status); }
#endif

// SHOW prints a call's status, DO prints it only if it is a failure, and VALUE prints a number.
#define SHOW(...) printf("%s: %s\n", #__VA_ARGS__, name(__VA_ARGS__))
#define DO(...) \
    if (auto status_ = (__VA_ARGS__)) printf("FAILED %s: %s\n", #__VA_ARGS__, name(status_))
#define VALUE(...) printf("%s = %lld\n", #__VA_ARGS__, (long long)(__VA_ARGS__))

template <class T> T* upload(const std::vector<T>& host) {
    T* device;
    DO(cudaMalloc(&device, host.size() * sizeof(T)));
    DO(cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice));
    DO(cudaStreamSynchronize(0));
    return device;
}

template <class T> T* zeros(size_t count) { return upload(std::vector<T>(count)); }

template <class T> void dump(const char* label, const T* device, size_t count) {
    std::vector<T> host(count);
    DO(cudaMemcpy(host.data(), device, count * sizeof(T), cudaMemcpyDefault));
    printf("%s:", label);
    for (T value : host) printf(" %.5g", double(value) + 0.0);
    printf("\n");
}

inline cudaStream_t new_stream(unsigned flags = 0) {
    cudaStream_t stream;
    DO(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

inline cudaEvent_t new_event(unsigned flags = 0) {
    cudaEvent_t event;
    DO(cudaEventCreateWithFlags(&event, flags));
    return event;
}

// Holds a stream up until it is opened.
struct Gate {
    std::atomic<bool> is_open{false};
    explicit Gate(cudaStream_t stream) {
        DO(cudaLaunchHostFunc(stream, [](void* gate) { while (!((Gate*)gate)->is_open); }, this));
    }
};

// The digits of *number tell the order in which these ran.
static __global__ void append(int* number, int digit) { *number = *number * 10 + digit; }
