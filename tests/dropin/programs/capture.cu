// What each call does to a capture, and what a capture does to each call.
#include <thread>

#include "common.h"

static cudaStream_t first, second;
static cudaEvent_t event;
static cudaGraph_t graph;
static int *number, host;
static void* memory;

template <class Call> void attempt(const char* text, cudaStreamCaptureMode mode, Call call) {
    size_t nodes = 0;
    DO(cudaStreamBeginCapture(first, mode));
    append<<<1, 1, 0, first>>>(number, 1);
    cudaError_t status = call(), ended = cudaStreamEndCapture(first, &graph);
    if (!ended) DO(cudaGraphGetNodes(graph, nullptr, &nodes));
    printf("%s: %s, then %s with %zu nodes\n", text, name(status), name(ended), nodes);
    cudaStreamCaptureStatus state;
    if (!cudaStreamIsCapturing(second, &state) && state) SHOW(cudaStreamEndCapture(second, &graph));
}
#define DURING(mode, ...) attempt(#mode " " #__VA_ARGS__, cudaStreamCaptureMode##mode, [] { return (__VA_ARGS__); })

static cudaError_t elsewhere(cudaError_t call()) {
    cudaError_t status;
    std::thread([&] { status = call(); }).join();
    return status;
}

static cudaError_t allocate() { return cudaMalloc(&memory, 4); }
static cudaError_t fork_to_second() { return cudaEventRecord(event, first) ?: cudaStreamWaitEvent(second, event); }

int main() {
    static cudaStreamCaptureStatus state;
    static cudaEvent_t earlier = new_event();
    static cudaGraphExec_t executable;
    first = new_stream(), second = new_stream(), event = new_event(), number = zeros<int>(1);
    DO(cudaEventRecord(earlier, second));
    DURING(Global, cudaMemcpyAsync(&host, number, 4, cudaMemcpyDeviceToHost, first));
    DO(cudaGraphInstantiate(&executable, graph));
    DO(cudaGraphLaunch(executable, 0));
    DO(cudaDeviceSynchronize());
    VALUE(host);
    DURING(Global, allocate());
    DURING(ThreadLocal, allocate());
    DURING(Relaxed, allocate());
    DURING(Global, elsewhere(allocate));
    DURING(ThreadLocal, elsewhere(allocate));
    DURING(Global, cudaFree(nullptr));
    DURING(Global, cudaMallocHost(&memory, 4));
    DURING(Global, cudaDeviceSynchronize());
    DURING(Relaxed, cudaDeviceSynchronize());
    DURING(Global, cudaStreamQuery(first));
    DURING(Global, cudaStreamSynchronize(second));
    DURING(Global, cudaStreamQuery(second));
    DURING(Relaxed, cudaStreamSynchronize(second));
    DURING(Global, cudaEventQuery(earlier));
    DURING(Global, cudaEventSynchronize(earlier));
    DURING(Global, cudaMemsetAsync(number, 0, 4, second));
    DURING(Global, cudaMemcpy(&host, number, 4, cudaMemcpyDeviceToHost));
    DURING(Relaxed, cudaMemsetAsync(number, 0, 4, 0));
    DURING(Global, cudaStreamIsCapturing(0, &state));
    DURING(Global, cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
    DURING(Global, cudaStreamAddCallback(first, [](cudaStream_t, cudaError_t, void*) {}, nullptr, 0));
    DURING(Global, cudaMemsetAsync(number, 0, 0, first));
    DURING(Global, cudaMemcpyAsync(number, &host, 0, cudaMemcpyDefault, first));
    DURING(Global, (append<<<1, 1, 64 << 10, first>>>(number, 1), cudaGetLastError()));
    DURING(Global, cudaGraphLaunch(executable, first));
    DURING(Global, cudaStreamWaitEvent(first, earlier));
    DURING(Global, cudaStreamWaitEvent(first, new_event()));
    DURING(Global, cudaStreamWaitEvent(first, earlier, cudaEventWaitExternal));
    DURING(Global, cudaEventRecordWithFlags(event, first, cudaEventRecordExternal));
    DURING(Global, cudaEventRecord(event, first) ?: cudaEventQuery(event));
    DURING(Global, cudaEventRecord(event, first) ?: cudaEventSynchronize(event));
    DURING(Global, cudaEventRecord(event, first) ?: cudaStreamWaitEvent(0, event));
    DURING(Global, fork_to_second());
    DURING(Global, fork_to_second() ?: cudaMemsetAsync(number, 0, 4, second));
    DURING(Global, fork_to_second() ?: cudaStreamEndCapture(second, &graph));
    DURING(Global, cudaStreamBeginCapture(second, cudaStreamCaptureModeGlobal) ?: fork_to_second());
    DURING(Global, elsewhere([] { return cudaStreamEndCapture(first, &graph); }));
    DURING(Relaxed, elsewhere([] { return cudaStreamEndCapture(first, &graph); }));
    DURING(Global, cudaMallocAsync(&memory, 4, first) ?: cudaFreeAsync(memory, first));
    DURING(Global, cudaFreeAsync(number, first));
    DURING(Global, cudaEventRecord(event, first));
    SHOW(cudaEventQuery(event));
    SHOW(cudaEventSynchronize(event));
    SHOW(cudaStreamWaitEvent(second, event));
    SHOW(cudaStreamEndCapture(first, &graph));
    SHOW(cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal));
    first = new_stream(cudaStreamNonBlocking);
    DURING(Global, cudaMemsetAsync(number, 0, 4, 0));
    DURING(Global, cudaMemcpy(&host, number, 4, cudaMemcpyDeviceToHost));
    DURING(Global, cudaMemset(number, 0, 4));
    first = cudaStreamPerThread;
    DURING(Global, cudaLaunchHostFunc(first, [](void*) {}, nullptr));
}
