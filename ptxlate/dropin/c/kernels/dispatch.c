// From a launch that has been checked to HIP's dispatches. KernelInfo in ptxlate/interface.py describes the
// hidden arguments.
#include "../core/core.h"

enum {
    GRID_WORKSPACE,
    OVERFLOW_POOL,
    OVERFLOW_SLOTS,
    DYNAMIC_SHARED,
    FIRST_BLOCK,
    GRID_X,
    BLOCK_SHARED,
    BLOCK_X,
    BLOCK_Y,
    BLOCK_Z,
    HIDDEN_KINDS
};
enum { WORKSPACE_BYTES = 8 };

// A cluster is one work-group, and a warp that has a 64-lane wave to itself takes twice the work-items.
Shape as_dispatched(const Recipe *recipe, Shape shape) {
    Dim3 grid = shape.grid, cluster = recipe->cluster;
    unsigned blocks = volume(cluster);
    if (blocks > 1) {
        shape.grid = (Dim3){grid.x / cluster.x, grid.y / cluster.y, grid.z / cluster.z};
        shape.block = (Dim3){ROUND_UP(volume(shape.block), WARP), blocks, 1};
        shape.shared = blocks * ROUND_UP(shape.shared, CLUSTER_SHARED_UNIT);
    }
    shape.block.x <<= recipe->spread;
    return shape;
}

// One for each block that can have all the LDS: what HIP calls a processor is two of those on RDNA.
unsigned overflow_slots(const Context *context) { return 2 * context->device->attributes[PROCESSORS]; }

// Makes the pool of global memory for shared memory that does not fit in LDS.
Status overflow_prepare(Context *context, const Recipe *recipe) {
    size_t bytes = (size_t)overflow_slots(context) * recipe->overflow_slot_bytes;
    void *pool;
    if (context->overflow_pool) return OK;
    TRY(allocate_ours(&pool, bytes, DEVICE_MEMORY, 0) ?: context_write(context, pool, NULL, bytes));
    keep_first(&context->overflow_pool, pool);
    return OK;
}

static Status clear_workspace(Stream *stream) {
    {
        HOLD(&books);
        if (!stream->workspace) TRY(hip.Malloc(&stream->workspace, WORKSPACE_BYTES));
    }
    return hip.MemsetD8Async(stream->workspace, 0, WORKSPACE_BYTES, stream->queue);
}

static void pack(char *buffer, const Launch *launch) {
    const Recipe *recipe = launch->build->recipe;
    if (launch->buffer) return (void)memcpy(buffer, launch->buffer, recipe->argument_bytes);
    for (size_t i = 0; i < recipe->count; i++)
        memcpy(buffer + recipe->parameters[i].offset, launch->arguments[i], recipe->parameters[i].size);
}

static void pack_hidden(char *buffer, const Recipe *recipe, const uint64_t *values) {
    for (size_t i = recipe->count; i < recipe->full_count; i++)
        memcpy(buffer + recipe->parameters[i].offset, &values[recipe->parameters[i].kind],
               recipe->parameters[i].size);
}

static void point_into(void **arguments, size_t count, char *buffer, const Recipe *recipe) {
    for (size_t i = 0; i < count; i++) arguments[i] = buffer + recipe->parameters[i].offset;
}

// Gives it its own copy of the arguments, in both forms and one allocation.
void launch_keep(Launch *launch) {
    const Recipe *recipe = launch->build->recipe;
    size_t table = ROUND_UP(recipe->count * sizeof(void *), 16);
    void **arguments = zeroed(table + recipe->argument_bytes);
    pack((char *)arguments + table, launch);
    point_into(arguments, recipe->count, (char *)arguments + table, recipe);
    launch->arguments = arguments;
    launch->buffer = (char *)arguments + table;
}

static Status dispatch(const Build *build, Shape shape, char *buffer, void *queue) {
    const Recipe *recipe = build->recipe;
    Dim3 grid = shape.grid, block = shape.block;
    unsigned shared = recipe->overflow_slot_bytes ? 0 : shape.shared;
    if (shape.cooperative) {
        void *arguments[recipe->full_count + 1];
        point_into(arguments, recipe->full_count, buffer, recipe);
        return hip.ModuleLaunchCooperativeKernel(build->function, grid.x, grid.y, grid.z, block.x, block.y,
                                                 block.z, shared, queue, arguments);
    }
    size_t size = recipe->full_bytes;
    void *extra[] = {(void *)EXTRA_BUFFER, buffer, (void *)EXTRA_SIZE, &size, (void *)HIP_EXTRA_END};
    return hip.ModuleLaunchKernel(build->function, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared,
                                  queue, NULL, size ? extra : NULL);
}

// A dispatch counts its work-items in 32 bits along each axis, so a longer grid goes in pieces.
static Status dispatch_all(const Launch *launch, Stream *stream) {
    const Recipe *recipe = launch->build->recipe;
    Shape shape = as_dispatched(recipe, launch->shape);
    if (shape.cooperative) TRY(clear_workspace(stream));
    uint64_t hidden[HIDDEN_KINDS] = {
        [GRID_WORKSPACE] = shape.cooperative ? WORD(stream->workspace) : 0,
        [OVERFLOW_POOL] = WORD(launch->context->overflow_pool),
        [OVERFLOW_SLOTS] = overflow_slots(launch->context),
        [DYNAMIC_SHARED] = shape.shared,
        [GRID_X] = shape.grid.x,
        [BLOCK_SHARED] = launch->shape.shared,
        [BLOCK_X] = launch->shape.block.x,
        [BLOCK_Y] = launch->shape.block.y,
        [BLOCK_Z] = launch->shape.block.z,
    };
    _Alignas(16) char buffer[recipe->full_bytes + 1];
    pack(buffer, launch);
    for (; hidden[FIRST_BLOCK] < hidden[GRID_X]; hidden[FIRST_BLOCK] += shape.grid.x) {
        shape.grid.x = LEAST(hidden[GRID_X] - hidden[FIRST_BLOCK], UINT32_MAX / shape.block.x);
        pack_hidden(buffer, recipe, hidden);
        TRY(dispatch(launch->build, shape, buffer, stream->queue));
    }
    return OK;
}

Status launch_perform(const Launch *launch, Stream *stream) {
    Output *output = launch->build->output;
    if (output) pthread_rwlock_rdlock(&output->rewinding);
    Status status = dispatch_all(launch, stream);
    if (output) pthread_rwlock_unlock(&output->rewinding);
    return status;
}
