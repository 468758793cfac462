// Lanes of one warp that wait for each other. Each kernel has 64 threads, and leaves 64 words in `out`
// that do not depend on their order. `work` starts as zeros.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/semaphore>
namespace cg = cooperative_groups;
#define KERNEL(name) extern "C" __global__ void name(int *out, int *work)
#define T ((int)threadIdx.x)

__device__ void add_guarded(int *sums) {
  __threadfence();
  sums[T % 3] += T;
  __threadfence();
}

__device__ __noinline__ void take(unsigned long long *lock) {
  while (atomicMax(lock, 1ull)) {
    for (long long start = clock64(); clock64() - start < 30;) {}
  }
}
KERNEL(lock_paced_by_the_clock) {
  take((unsigned long long *)work);
  add_guarded(out);
  atomicMin((unsigned long long *)work, 0ull);
}

KERNEL(lock_by_counting) {
  while (atomicAdd(work + T / 32, 1) != 0) {
    while (*(volatile int *)(work + T / 32)) __nanosleep(20);
  }
  while (atomicInc((unsigned *)work + 2, 1u << 30)) {}
  add_guarded(out);
  atomicAnd(work + 2, 0);
  atomicExch(work + T / 32, 0);
}

KERNEL(queue_lock) {
  volatile int *next = work + 1, *waiting = work + 65;
  waiting[T] = 1;
  __threadfence();
  if (int before = atomicExch(work, T + 1)) {
    next[before - 1] = T + 1;
    while (waiting[T]) {}
  }
  add_guarded(out);
  if (!next[T] && atomicCAS(work, T + 1, 0) == T + 1) return;
  while (!next[T]) {}
  waiting[next[T] - 1] = 0;
}

KERNEL(two_locks_in_order) {
  int first = min(T % 3, (T + 1) % 3), second = max(T % 3, (T + 1) % 3);
  while (atomicCAS(work + first, 0, 1)) {}
  while (atomicCAS(work + second, 0, 1)) {}
  add_guarded(out);
  atomicExch(work + second, 0);
  atomicExch(work + first, 0);
}

KERNEL(semaphore) {
  __shared__ char room[sizeof(cuda::binary_semaphore<cuda::thread_scope_block>)] __align__(8);
  auto *gate = (cuda::binary_semaphore<cuda::thread_scope_block> *)room;
  if (T == 0) new (gate) cuda::binary_semaphore<cuda::thread_scope_block>(1);
  __syncthreads();
  gate->acquire();
  out[T % 3] += T;
  gate->release();
}

KERNEL(ring_of_four_slots) {
  volatile int *turn = work + 2, *slot = work + 6;
  int ticket = atomicAdd(work + T % 2, 1), at = ticket % 4, round = ticket / 4 * 2;
  while (turn[at] != round + T % 2) {}
  __threadfence();
  if (T % 2) atomicAdd(out + slot[at] % 3, slot[at]);
  else slot[at] = T;
  __threadfence();
  turn[at] = round + T % 2 + 1;
}

KERNEL(tree_from_the_leaves) {
  volatile int *size = work;
  int total = 1;
  for (int child = 2 * T + 1; child < min(2 * T + 3, 64); child++) {
    int found;
    do found = size[child];
    while (!found);
    total += found;
  }
  size[T] = out[T] = total;
}

KERNEL(tree_built_under_locks) {
  volatile int *child = work + 1;  // 0: empty, -1: locked, up to 64: a key plus one, then inner nodes
  int key = T * 37 % 64, node = 0, depth = 0;
  for (bool placed = false; !placed;) {
    int at = 2 * node + (key >> depth & 1), found = child[at];
    if (found > 64) node = found - 64, depth++;
    else if (found >= 0 && atomicCAS((int *)child + at, found, -1) == found) {
      int value = key + 1;
      if (!(placed = !found)) {
        int fresh = atomicAdd(work, 1) + 1;
        child[2 * fresh + ((found - 1) >> (depth + 1) & 1)] = found;
        value = fresh + 64;
      }
      __threadfence();
      child[at] = value;
    }
  }
  __syncthreads();
  for (node = depth = 0; (out[T] = child[2 * node + (T >> depth++ & 1)]) > 64;) node = out[T] - 64;
}

KERNEL(halves_of_a_warp_at_an_mbarrier) {
  __shared__ cuda::barrier<cuda::thread_scope_block> gate[2];
  __shared__ int box[64];
  if (T < 2) init(gate + T, 32);
  __syncthreads();
  auto &mine = gate[T / 32];
  for (int round = 0; round < 2; round++) {
    if ((T / 16 + round) % 2) {
      box[T] = T + round;
      mine.arrive_and_wait();
      __nanosleep(1);
      mine.arrive_and_wait();
    } else {
      mine.arrive_and_wait();
      out[T] = box[T ^ 16];
      mine.arrive_and_wait();
    }
  }
}

KERNEL(wait_and_notify) {
  cuda::atomic_ref<int, cuda::thread_scope_device> mine(work[T]), next(work[T ? T - 1 : 64]);
  if (T % 8 != 7) mine.wait(0);
  out[T] = mine.load() + 1;
  if (T % 8) next.store(out[T]), next.notify_all();
}

KERNEL(lock_between_shuffles) {
  int sum = 0;
  for (int round = 0; round < 2; round++) {
    if (__shfl_xor_sync(~0u, T, 1) % 4 == round) {
      while (atomicExch(work, 1)) {}
      add_guarded(work + 1);
      atomicExch(work, 0);
    }
    sum += __reduce_add_sync(~0u, T + round);
  }
  __syncthreads();
  out[T] = sum + work[1 + T % 3];
}

KERNEL(lock_for_each_label) {
  auto group = cg::labeled_partition(cg::tiled_partition<32>(cg::this_thread_block()), T % 3);
  int sum = cg::reduce(group, T, cg::plus<int>());
  if (group.thread_rank() == 0) while (atomicCAS(work, 0, 1)) {}
  group.sync();
  if (group.thread_rank() == group.size() - 1) {
    __threadfence();
    out[T % 3] += sum;
    __threadfence();
  }
  group.sync();
  if (group.thread_rank() == 1) atomicExch(work, 0);
}
