// flags: --default-stream per-thread
// What lives from one kernel to the next: the heap, objects and pointers to functions. Each thread has its own stream.
#include <thread>

#include "common.h"

struct Shape {
    int side;
    __device__ explicit Shape(int side) : side(side) {}
    __device__ virtual ~Shape() {}
    __device__ virtual int size() const { return side * side; }
};
struct Cube : Shape {
    using Shape::Shape;
    __device__ int size() const override { return side * side * side; }
};

__device__ Shape* shapes[4];
__global__ void make() { shapes[threadIdx.x] = threadIdx.x % 2 ? new Cube(threadIdx.x + 1) : new Shape(threadIdx.x + 1); }
__global__ void measure(int* out) {
    out[threadIdx.x] = shapes[threadIdx.x]->size();
    delete shapes[threadIdx.x];
}

using Operation = int (*)(int);
__device__ int twice(int x) { return 2 * x; }
__device__ int negated(int x) { return -x; }
__device__ Operation operations[] = {twice, negated};
__global__ void apply(Operation operation, int* values) { values[threadIdx.x] = operation(values[threadIdx.x]); }

__global__ void fill_all(int* out) {
    extern __shared__ int room[];
    room[12287 - threadIdx.x] = threadIdx.x;
    asm volatile("bar.sync 1, 64;");
    out[threadIdx.x % 4] = room[12287 - (threadIdx.x % 4 + 60)];
}

int main() {
    DO(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 12 << 20));
    int* out = zeros<int>(4);
    make<<<1, 4>>>();
    measure<<<1, 4>>>(out);
    dump("sizes", out, 4);
    Operation found[2];
    DO(cudaMemcpyFromSymbol(found, operations, sizeof found));
    for (Operation one : found) apply<<<1, 4>>>(one, out);
    dump("through pointers", out, 4);
    SHOW((fill_all<<<1, 64, 48 << 10>>>(out), cudaGetLastError()));
    dump("all the usual shared memory, and a named barrier", out, 4);

    int* number = zeros<int>(1);
    append<<<1, 1>>>(number, 6);
    DO(cudaStreamSynchronize(0));
    Gate gate(0);
    std::thread([=] {
        append<<<1, 1>>>(number, 7);
        dump("beside a stream that is held up", number, 1);
    }).join();
    SHOW(cudaStreamQuery(0));
    gate.is_open = true;
    SHOW(cudaStreamSynchronize(0));
}
