// Whole kernels: launch geometry, memory spaces, calls, barriers and waves that wait for each other.
#include "common.h"

KERNEL coordinates(global uint *out) {
    uint x = BLOCK * THREADS + THREAD;
    uint y = __builtin_amdgcn_workgroup_id_y() * __builtin_amdgcn_workgroup_size_y() + __builtin_amdgcn_workitem_id_y();
    uint z = __builtin_amdgcn_workgroup_id_z() * __builtin_amdgcn_workgroup_size_z() + __builtin_amdgcn_workitem_id_z();
    out[(z * __builtin_amdgcn_grid_size_y() + y) * __builtin_amdgcn_grid_size_x() + x] = x | y << 8 | z << 16;
}

KERNEL collatz(global uint *values) {
    uint steps = 0;
    for (ulong n = values[ID]; n > 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
    values[ID] = steps;
}

// Waves drop out as the sum narrows, and the rest must not wait for them.
KERNEL block_sum(global const int *in, global int *out) {
    local int sums[256];
    sums[THREAD] = in[ID];
    for (uint width = 128; width; width /= 2) {
        SYNC();
        if (THREAD >= width && THREAD >= LANES) __builtin_amdgcn_endpgm();
        if (THREAD < width) sums[THREAD] += sums[THREAD + width];
    }
    if (THREAD == 0) out[BLOCK] = sums[0];
}

KERNEL reverse_without_barrier(global uint *values) {
    local volatile uint copy[128];
    copy[THREAD] = values[THREAD];
    values[THREAD] = copy[127 - THREAD];
}

KERNEL sort_privately(global short *rows) {
    short row[100];
    for (int i = 0; i < 100; i++) {
        short value = rows[ID * 100 + i];
        int j = i;
        for (; j && row[j - 1] > value; j--) row[j] = row[j - 1];
        row[j] = value;
    }
    for (int i = 0; i < 100; i++) rows[ID * 100 + i] = row[i];
}

KERNEL index_registers(global uint16 *rows, global const uint *index) {
    uint16 row = rows[ID];
    row[index[ID]] = row[index[BLOCK]] + 1;
    rows[ID] = row;
}

__attribute__((noinline)) static uint fibonacci(uint n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
// OpenCL has no recursion, so only a call through a pointer makes clang ask for a dynamic stack.
#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable
KERNEL recurse(global uint *values) {
    uint (*volatile function)(uint) = fibonacci;
    values[ID] = function(values[ID]);
}

__attribute__((visibility("default"))) global int squares[4] = {0, 1, 4, 9};
global int *global last_square = &squares[3];
KERNEL use_variables(global int *out) { out[ID] = squares[ID % 4] + *last_square; }

__attribute__((noinline)) static int bump(int *anywhere) { return ++*anywhere; }
KERNEL generic_pointers(global int *values) {
    local int shared[96];
    int own = 100;
    shared[THREAD] = 200;
    int *choices[3] = {&own, &shared[THREAD], &values[THREAD]};
    bump(choices[THREAD % 3]);
    values[THREAD] += own + 1000 * shared[THREAD];
}

KERNEL histogram(global const uint *keys, global uint *bins, global uint *tickets, global float *total) {
    local uint counts[16];
    if (THREAD < 16) counts[THREAD] = 0;
    SYNC();
    ADD(&counts[keys[ID] % 16], 1);
    SYNC();
    if (THREAD < 16) ADD(&bins[THREAD], counts[THREAD]);
    tickets[ID] = __atomic_fetch_add(&bins[16], 1 + (keys[ID] >> 31), __ATOMIC_RELAXED);
    __atomic_fetch_max(&bins[17], keys[ID], __ATOMIC_RELAXED);
    ADD(total, (float)(keys[ID] % 16));
}

// The last wave of the grid goes first, and each of the others waits for the one after it.
KERNEL relay(global uint *turn, global uint *order, uint waves) {
    uint wave = ID / LANES;
    while (LOAD(turn) != waves - 1 - wave) {}
    if (ID % LANES == 0) order[waves - 1 - wave] = wave;
    STORE(turn, waves - wave);
}

KERNEL grid_barrier(global uint *arrived, global uint *seen, uint blocks) {
    if (THREAD == 0) {
        ADD(arrived, 1);
        while (LOAD(arrived) < blocks) {}
    }
    SYNC();
    seen[ID] = LOAD(arrived);
}

KERNEL across_lanes(global const int *in, global int *out) {
    int value = in[ID], lane = ID % LANES;
    out += 8 * ID;
    out[0] = __builtin_amdgcn_ds_bpermute(4 * (lane * 5 + 1), value);
    out[1] = __builtin_amdgcn_ds_swizzle(value, 0x1F | 5 << 10);
    out[2] = __builtin_amdgcn_update_dpp(-1, value, 0x112, 15, 15, false);
    out[3] = value + __builtin_amdgcn_update_dpp(0, value, 0x1B, 15, 15, true);
    out[4] = __builtin_amdgcn_readlane(value, 7);
    out[5] = __builtin_popcountl(BALLOT(value > 0));
    out[6] = __builtin_amdgcn_ds_permute(4 * (lane + 3), value);
    out[7] = lane > 4 ? __builtin_amdgcn_readfirstlane(value) : 0;
}

ulong steady_counter(void) __asm__("llvm.readsteadycounter");
KERNEL time_a_nap(global ulong *out) {
    ulong before = steady_counter();
    __builtin_amdgcn_s_sleep(2);
    *out = steady_counter() - before;
}

// Each of these does something wrong.
KERNEL store_at(global int *out, int index) { if (BLOCK == 1 && THREAD == 70) out[index] = 1; }
KERNEL load_shared_at(global int *out, int index) {
    local volatile int shared[64];
    out[THREAD] = shared[THREAD == 3 ? index : 0];
}
KERNEL add_at(global char *out, int index) { ADD((global int *)(out + index), THREAD); }
KERNEL trap_in(uint thread) { if (ID == thread) __builtin_trap(); }
KERNEL wait_for(global uint *flag) { while (!LOAD(flag)) {} }
KERNEL count_for_ever(global volatile uint *counter) { for (;;) ++*counter; }
KERNEL use_garbage(global uint *out) {
    uint own;
    __asm__ volatile("" : "=v"(own));
    out[THREAD] = own;
}
KERNEL run_nonsense(void) { __asm__ volatile(".long 0xffffffff"); }
