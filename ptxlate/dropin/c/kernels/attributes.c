// A kernel's attributes and occupancy. They are those of its build for any block.
#include "../core/core.h"

enum {
    MOST_THREADS_OF,
    STATIC_SHARED,
    CONSTANT_BYTES,
    LOCAL_BYTES,
    REGISTERS,
    PTX_VERSION,
    BINARY_VERSION,
    CACHE_MODE,
    MOST_DYNAMIC_SHARED,
    CARVE_OUT,
    CLUSTER_REQUIRED,
    CLUSTER_X,
    CLUSTER_Y,
    CLUSTER_Z,
    LARGE_CLUSTERS,
    CLUSTER_POLICY
};
enum { NVIDIA_MOST_SHARED = 227 << 10, WARP = 32 };

int dynamic_shared_limit(const Build *build) {
    int set = build->kernel->most_shared;
    return set ? set - 1
               : MOST(current()->device->attributes[SHARED_PER_BLOCK] - (int)build->recipe->shared_bytes, 0);
}

Status kernel_attribute(int *value, int attribute, Kernel *kernel) {
    Build *build;
    REQUIRE((unsigned)attribute <= CLUSTER_POLICY, INVALID_VALUE);
    TRY(build_for_any_block(&build, kernel));
    const int *device = current()->device->attributes;
    switch (attribute) {
    case MOST_THREADS_OF: return PUT(int, value, build->recipe->most_threads);
    case STATIC_SHARED: return PUT(int, value, build->recipe->shared_bytes);
    case LOCAL_BYTES:
    case REGISTERS: return hip.FuncGetAttribute(value, attribute, build->function);  // same numbers
    case PTX_VERSION: return PUT(int, value, build->recipe->ptx_target);
    case BINARY_VERSION:
        return PUT(int, value, MOST(device[MAJOR] * 10 + device[MINOR], (int)build->recipe->ptx_target));
    case MOST_DYNAMIC_SHARED: return PUT(int, value, dynamic_shared_limit(build));
    case CARVE_OUT: return PUT(int, value, kernel->carve_out - 1);
    default: return PUT(int, value, 0);
    }
}

Status kernel_describe(KernelAttributes *result, Kernel *kernel) {
    static const int order[] = {
        MOST_THREADS_OF,     REGISTERS,      PTX_VERSION,      BINARY_VERSION, CACHE_MODE,
        MOST_DYNAMIC_SHARED, CARVE_OUT,      CLUSTER_REQUIRED, CLUSTER_X,      CLUSTER_Y,
        CLUSTER_Z,           CLUSTER_POLICY, LARGE_CLUSTERS,
    };
    int values[CLUSTER_POLICY + 1];
    for (size_t i = 0; i < COUNT(values); i++) TRY(kernel_attribute(&values[i], i, kernel));
    result->shared = values[STATIC_SHARED], result->constant = values[CONSTANT_BYTES],
    result->local = values[LOCAL_BYTES];
    for (size_t i = 0; i < COUNT(order); i++) result->numbers[i] = values[order[i]];
    return OK;
}

Status kernel_set_attribute(Kernel *kernel, int attribute, int value, Device *) {
    switch (attribute) {
    case MOST_DYNAMIC_SHARED:  // programs ask for what NVIDIA's GPUs have, whatever the device reports
        REQUIRE(0 <= value && value <= NVIDIA_MOST_SHARED, INVALID_VALUE);
        kernel->most_shared = value + 1;
        return OK;
    case CARVE_OUT:
        REQUIRE(-1 <= value && value <= 100, INVALID_VALUE);
        kernel->carve_out = value + 1;
        return OK;
    case CLUSTER_X:
    case CLUSTER_Y:
    case CLUSTER_Z: return value <= 1 ? OK : lacking("a cluster launch");
    case LARGE_CLUSTERS:
    case CLUSTER_POLICY: return OK;
    default: return INVALID_VALUE;
    }
}

Status kernel_parameter(Kernel *kernel, size_t index, size_t *offset, size_t *bytes) {
    Build *build;
    TRY(build_for_any_block(&build, kernel));
    REQUIRE(index < build->recipe->count, INVALID_VALUE);
    *offset = build->recipe->parameters[index].offset;
    return PUT_IF(size_t, bytes, build->recipe->parameters[index].size);
}

Status build_occupancy(int *blocks, const Build *build, unsigned threads, size_t shared) {
    const int *device = current()->device->attributes;
    *blocks = 0;
    if (threads > build->recipe->most_threads || shared > (size_t)dynamic_shared_limit(build)) return OK;
    TRY(hip.ModuleOccupancyMaxActiveBlocksPerMultiprocessor(blocks, build->function,
                                                            threads << build->recipe->spread, shared));
    int most =
        LEAST(device[BLOCKS_PER_PROCESSOR], device[THREADS_PER_PROCESSOR] / (int)ROUND_UP(threads, WARP));
    return PUT(int, blocks, LEAST(*blocks, most));
}

Status occupancy(int *blocks, Kernel *kernel, int threads, size_t shared) {
    Build *build;
    REQUIRE(threads > 0, INVALID_VALUE);
    return build_for_any_block(&build, kernel) ?: build_occupancy(blocks, build, threads, shared);
}

// The largest block among those that keep the most threads resident, and the grid that fills the device.
Status occupancy_best_block(int *grid, int *block, Kernel *kernel, size_t shared_for(int), size_t shared,
                            int most) {
    int limit, best = 0;
    REQUIRE(most >= 0, INVALID_VALUE);
    TRY(kernel_attribute(&limit, MOST_THREADS_OF, kernel));
    *grid = *block = 0;
    for (int threads = most ? LEAST(most, limit) : limit, blocks; threads > 0;
         threads = (threads - 1) / WARP * WARP) {
        TRY(occupancy(&blocks, kernel, threads, shared_for ? shared_for(threads) : shared));
        if (blocks * threads <= best) continue;
        best = blocks * threads;
        *grid = blocks * current()->device->attributes[PROCESSORS];
        *block = threads;
    }
    return OK;
}

// The most dynamic shared memory with which so many blocks stay resident.
Status occupancy_shared_left(size_t *shared, Kernel *kernel, int blocks, int threads) {
    int resident;
    REQUIRE(blocks > 0, INVALID_VALUE);
    TRY(occupancy(&resident, kernel, threads, *shared = 0));
    REQUIRE(resident >= blocks, INVALID_VALUE);
    for (size_t step = 1 << 17; step; step /= 2) {
        TRY(occupancy(&resident, kernel, threads, *shared + step));
        if (resident >= blocks) *shared += step;
    }
    return OK;
}
