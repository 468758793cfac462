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

int dynamic_shared_limit(const Build *build) {
    int set = build->kernel->most_shared, usual = current()->device->attributes[SHARED_PER_BLOCK];
    return set ? set - 1 : MOST(usual - (int)build->recipe->declared_shared_bytes, 0);
}

static int cluster_size(const Build *build, int axis) {
    Dim3 own = build->recipe->cluster;
    return volume(own) > 1 ? (unsigned[]){own.x, own.y, own.z}[axis] : build->kernel->cluster[axis];
}

Status kernel_attribute(int *value, int attribute, Kernel *kernel) {
    Build *build;
    REQUIRE((unsigned)attribute <= CLUSTER_POLICY, INVALID_VALUE);
    TRY(build_for_any_block(&build, kernel));
    const int *device = current()->device->attributes;
    switch (attribute) {
    case MOST_THREADS_OF: return PUT(int, value, build->recipe->most_threads);
    case STATIC_SHARED: return PUT(int, value, build->recipe->declared_shared_bytes);
    case CONSTANT_BYTES: return PUT(int, value, build->recipe->constant_bytes);
    case LOCAL_BYTES:
    case REGISTERS: return hip.FuncGetAttribute(value, attribute, build->function);  // same numbers
    case PTX_VERSION: return PUT(int, value, build->recipe->ptx_target);
    case BINARY_VERSION:
        return PUT(int, value, MOST(device[MAJOR] * 10 + device[MINOR], (int)build->recipe->ptx_target));
    case MOST_DYNAMIC_SHARED: return PUT(int, value, dynamic_shared_limit(build));
    case CARVE_OUT: return PUT(int, value, kernel->carve_out - 1);
    case CLUSTER_REQUIRED: return PUT(int, value, volume(build->recipe->cluster) > 1);
    case CLUSTER_X:
    case CLUSTER_Y:
    case CLUSTER_Z: return PUT(int, value, cluster_size(build, attribute - CLUSTER_X));
    case LARGE_CLUSTERS: return PUT(int, value, kernel->large_clusters);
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
    result->shared = values[STATIC_SHARED];
    result->constant = values[CONSTANT_BYTES];
    result->local = values[LOCAL_BYTES];
    for (size_t i = 0; i < COUNT(order); i++) result->numbers[i] = values[order[i]];
    return OK;
}

Status kernel_set_attribute(Kernel *kernel, int attribute, int value, Device *) {
    switch (attribute) {
    case MOST_DYNAMIC_SHARED:  // programs ask for what NVIDIA's GPUs have, whatever the device reports
        REQUIRE(0 <= value && value <= MOST_SHARED, INVALID_VALUE);
        kernel->most_shared = value + 1;
        return OK;
    case CARVE_OUT:
        REQUIRE(-1 <= value && value <= 100, INVALID_VALUE);
        kernel->carve_out = value + 1;
        return OK;
    case CLUSTER_X:
    case CLUSTER_Y:
    case CLUSTER_Z:
        REQUIRE(value >= 0, INVALID_VALUE);
        kernel->cluster[attribute - CLUSTER_X] = value;
        return OK;
    case LARGE_CLUSTERS: kernel->large_clusters = value != 0; return OK;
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

// Work-groups on one processor. One whose shared memory overflows has all the LDS.
static Status groups_per_processor(int *groups, const Build *build, Shape shape) {
    const int *device = current()->device->attributes;
    const Recipe *recipe = build->recipe;
    Shape group = as_dispatched(recipe, shape);
    size_t room = recipe->overflow_slot_bytes ? 0 : device[SHARED_OPT_IN] - recipe->shared_bytes;
    TRY(hip.ModuleOccupancyMaxActiveBlocksPerMultiprocessor(groups, build->function, volume(group.block),
                                                            LEAST(group.shared, room)));
    int by_threads =
        device[THREADS_PER_PROCESSOR] / (ROUND_UP(volume(shape.block), WARP) * volume(recipe->cluster));
    int most = recipe->overflow_slot_bytes ? 1 : LEAST(device[BLOCKS_PER_PROCESSOR], by_threads);
    return PUT(int, groups, LEAST(*groups, most));
}

// On the whole device. A large cluster takes several slots of the overflow pool.
Status resident_groups(uint64_t *groups, const Build *build, Shape shape) {
    const Recipe *recipe = build->recipe;
    int each;
    TRY(groups_per_processor(&each, build, shape));
    *groups = each * current()->device->attributes[PROCESSORS];
    if (!recipe->overflow_slot_bytes) return OK;
    size_t slots_each = 1 + (recipe->shared_bytes + as_dispatched(recipe, shape).shared) / MOST_SHARED;
    return PUT(uint64_t, groups, LEAST(*groups, overflow_slots(current()) / slots_each));
}

Status occupancy(int *blocks, Kernel *kernel, int threads, size_t shared) {
    Build *build;
    REQUIRE(threads > 0, INVALID_VALUE);
    TRY(build_for_any_block(&build, kernel));
    *blocks = 0;
    if (threads > MOST_THREADS >> build->recipe->spread || shared > (size_t)dynamic_shared_limit(build))
        return OK;
    TRY(groups_per_processor(blocks, build, (Shape){.block = {threads, 1, 1}, shared}));
    return PUT(int, blocks, *blocks *volume(build->recipe->cluster));
}

Status occupancy_clusters(int *clusters, Kernel *kernel, const LaunchConfiguration *given, bool driver) {
    Shape shape;
    Build *build;
    uint64_t groups;
    TRY(shape_configured(&shape, given, driver) ?: launch_build(&build, kernel, &shape));
    return resident_groups(&groups, build, shape) ?: PUT(int, clusters, groups);
}

// A cluster's threads and its shared memory must fit in one work-group.
Status occupancy_largest_cluster(int *blocks, Kernel *kernel, const LaunchConfiguration *given, bool driver) {
    Shape shape;
    Build *build;
    TRY(shape_configured(&shape, given, driver) ?: build_for_any_block(&build, kernel));
    REQUIRE(volume(shape.block), INVALID_VALUE);
    const Recipe *recipe = build->recipe;
    if (volume(recipe->cluster) > 1) return PUT(int, blocks, volume(recipe->cluster));
    size_t by_threads = (MOST_THREADS >> recipe->spread) / ROUND_UP(volume(shape.block), WARP);
    size_t by_shared = MOST_SHARED / ROUND_UP(recipe->shared_bytes + shape.shared + 1, CLUSTER_SHARED_UNIT);
    return PUT(int, blocks, LEAST(LEAST(by_threads, by_shared), largest_cluster(kernel)));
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
