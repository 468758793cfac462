// nvcc examples/hello.cu -o hello && ptxlate exec -- ./hello
#include <cstdio>

__global__ void add_up(int *total) {
  int sum = threadIdx.x;
  for (int step = 16; step; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

int main() {
  int *total;
  if (cudaMallocManaged(&total, sizeof *total)) return 1;
  *total = 0;
  add_up<<<1, 128>>>(total);
  if (cudaDeviceSynchronize()) return 1;
  printf("0 + 1 + ... + 127 = %d\n", *total);
}
