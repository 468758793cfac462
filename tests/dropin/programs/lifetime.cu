// What programs get away with: CUDA before main and after it, and pinned memory in a forked child.
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

static int* number;
static cudaStream_t stream;

static struct Early {
    Early() { number = zeros<int>(1); }
    ~Early() { printf("the last destructor has freed: %d\n", (cudaFree(number), cudaStreamDestroy(stream), 1)); }
} early;

static void at_exit() {
    append<<<1, 1, 0, stream>>>(number, 2);
    dump("after main", number, 1);
}

int main() {
    int *pinned, status;
    stream = new_stream();
    append<<<1, 1>>>(number, 1);
    DO(cudaMallocHost(&pinned, 1 << 20));
    DO(cudaMemcpy(pinned + 5000, number, 4, cudaMemcpyDeviceToHost));
    if (!fork()) {
        VALUE(pinned[5000]);
        SHOW(cudaMalloc(&number, 4));
        _exit(7);
    }
    wait(&status);
    VALUE(WEXITSTATUS(status));
    VALUE(wait(nullptr));
    atexit(at_exit);
}
