// flags: -lcuda
// Streams and events while work is still pending, callbacks, and waiting for a word.
#include <cuda.h>

#include "common.h"

static void report(cudaStream_t stream, cudaError_t status, void* wanted) {
    printf("callback: %s, its stream %d\n", name(status), stream == wanted);
}

int main() {
    int *number = zeros<int>(1), *pinned, least, greatest, priority;
    float time;
    DO(cudaMallocHost(&pinned, 8));
    append<<<1, 1>>>(number, 0);
    DO(cudaDeviceSynchronize());
    cudaStream_t blocking = new_stream(), apart = new_stream(cudaStreamNonBlocking), stream;
    cudaEvent_t start = new_event(), end = new_event(), event;
    DO(cudaEventRecord(start, blocking));
    {
        Gate gate(blocking);
        append<<<1, 1, 0, blocking>>>(number, 2);
        DO(cudaEventRecord(end, blocking));
        SHOW(cudaStreamQuery(blocking));
        SHOW(cudaStreamQuery(0));
        SHOW(cudaStreamQuery(apart));
        SHOW(cudaEventQuery(end));
        SHOW(cudaEventElapsedTime(&time, start, end));
        SHOW(cudaGetLastError());
        append<<<1, 1>>>(number, 3);
        append<<<1, 1, 0, apart>>>(number, 1);
        SHOW(cudaStreamSynchronize(apart));
        append<<<1, 1, 0, cudaStreamPerThread>>>(number, 4);
        SHOW(cudaEventDestroy(end));
        SHOW(cudaStreamDestroy(blocking));
        gate.is_open = true;
        DO(cudaDeviceSynchronize());
    }
    dump("order", number, 1);

    DO(cudaStreamAddCallback(apart, report, apart, 0));
    DO(cudaStreamSynchronize(apart));
    DO(cudaStreamAddCallback(0, report, nullptr, 0));
    DO(cudaDeviceSynchronize());
    SHOW(cudaStreamAddCallback(apart, report, apart, 1));

    pinned[0] = pinned[1] = 0;
    DO(cuStreamWaitValue32(apart, (CUdeviceptr)pinned, 5, CU_STREAM_WAIT_VALUE_GEQ));
    DO(cuStreamWriteValue32(apart, (CUdeviceptr)(pinned + 1), 9, 0));
    SHOW(cudaStreamQuery(apart));
    *(volatile int*)pinned = 6;
    DO(cudaStreamSynchronize(apart));
    VALUE(pinned[1]);

    DO(cudaDeviceGetStreamPriorityRange(&least, &greatest));
    VALUE(least), VALUE(greatest < 0);
    for (int asked : {-100, 100}) {
        DO(cudaStreamCreateWithPriority(&stream, 0, asked));
        DO(cudaStreamGetPriority(stream, &priority));
        VALUE(priority == (asked < 0 ? greatest : least));
    }
    cudaStreamAttrValue value = {};
    value.syncPolicy = cudaSyncPolicyYield;
    SHOW(cudaStreamSetAttribute(stream, cudaStreamAttributeSynchronizationPolicy, &value));
    DO(cudaStreamCopyAttributes(apart, stream));
    value = {};
    DO(cudaStreamGetAttribute(apart, cudaStreamAttributeSynchronizationPolicy, &value));
    VALUE(value.syncPolicy);
    unsigned flags = 7;
    SHOW(cudaStreamGetFlags(0, &flags));
    VALUE(flags);
    SHOW(cudaStreamGetFlags(cudaStreamPerThread, &flags));
    VALUE(flags);
    SHOW(cudaStreamCreateWithFlags(&stream, 2));
    SHOW(cudaStreamDestroy(0));
    SHOW(cudaStreamDestroy(cudaStreamPerThread));
    SHOW(cudaEventCreateWithFlags(&event, 8));
    SHOW(cudaEventCreateWithFlags(&event, cudaEventInterprocess));
    SHOW(cudaEventRecord(nullptr));
    SHOW(cudaEventDestroy(nullptr));
    SHOW(cudaEventSynchronize(new_event()));
    SHOW(cudaStreamWaitEvent(apart, new_event()));
    SHOW(cudaStreamWaitEvent(apart, start, 2));
    SHOW(cudaStreamWaitEvent(apart, start, cudaEventWaitExternal));
    SHOW(cudaEventRecordWithFlags(start, apart, cudaEventRecordExternal));
    SHOW(cudaLaunchHostFunc(apart, nullptr, nullptr));
}
