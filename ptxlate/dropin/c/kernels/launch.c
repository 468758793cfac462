// Launches.
#include "../core/core.h"

enum { MOST_THREADS = 1024, MOST_BLOCK_Z = 64, MOST_GRID_YZ = 65535 };
enum { EXTRA_END, EXTRA_BUFFER, EXTRA_SIZE, HIP_EXTRA_END };

// `<<<...>>>` puts these aside while the kernel's arguments are worked out, which may launch others.
unsigned configuration_push(Configuration configuration) {
    if (thread.configuration_count == COUNT(thread.configurations)) return thread.last_error = OUT_OF_MEMORY;
    thread.configurations[thread.configuration_count++] = configuration;
    return OK;
}

Status configuration_pop(Dim3 *grid, Dim3 *block, size_t *shared, void **stream) {
    REQUIRE(thread.configuration_count, MISSING_CONFIGURATION);
    Configuration *top = &thread.configurations[--thread.configuration_count];
    *grid = top->grid, *block = top->block, *shared = top->shared, *stream = top->stream;
    return OK;
}

static Status check_shape(Shape shape) {
    Dim3 grid = shape.grid, block = shape.block;
    bool fits = grid.x - 1 < INT32_MAX && grid.y - 1 < MOST_GRID_YZ && grid.z - 1 < MOST_GRID_YZ &&
                block.x - 1 < MOST_THREADS && block.y - 1 < MOST_THREADS && block.z - 1 < MOST_BLOCK_Z;
    return fits && block.x * block.y * block.z <= MOST_THREADS ? OK : INVALID_CONFIGURATION;
}

static Status check_fit(const Build *build, Shape shape) {
    const Recipe *recipe = build->recipe;
    unsigned threads = shape.block.x * shape.block.y * shape.block.z;
    REQUIRE(threads <= recipe->most_threads, INVALID_VALUE);
    REQUIRE(!recipe->required_block.x || same_dim3(recipe->required_block, shape.block), INVALID_VALUE);
    REQUIRE(shape.shared <= (size_t)dynamic_shared_limit(build), INVALID_VALUE);
    size_t room = current()->device->attributes[SHARED_OPT_IN];
    if (recipe->shared_bytes + shape.shared > room) {
        say("%s needs %zu bytes of shared memory; this GPU has %zu for a block", build->kernel->name,
            recipe->shared_bytes + shape.shared, room);
        return INVALID_VALUE;
    }
    if (!shape.cooperative) return OK;
    int resident;
    TRY(build_occupancy(&resident, build, threads, shape.shared));
    uint64_t blocks = (uint64_t)shape.grid.x * shape.grid.y * shape.grid.z;
    return blocks <= (uint64_t)resident * current()->device->attributes[PROCESSORS] ? OK
                                                                                    : COOPERATIVE_TOO_LARGE;
}

static Status read_extra(const char **buffer, void **extra, size_t needed) {
    size_t size = 0;
    for (; extra[0] != (void *)EXTRA_END; extra += 2) {
        REQUIRE(extra[0] == (void *)EXTRA_BUFFER || extra[0] == (void *)EXTRA_SIZE, INVALID_VALUE);
        if (extra[0] == (void *)EXTRA_BUFFER) *buffer = extra[1];
        else if (extra[1]) size = *(size_t *)extra[1];
    }
    return size >= needed ? OK : INVALID_VALUE;
}

Status launch_work(Work *work, Kernel *kernel, Shape shape, void **arguments, void **extra) {
    Build *build;
    const char *buffer = NULL;
    TRY(check_shape(shape));
    REQUIRE(!arguments || !extra, INVALID_VALUE);
    // A cooperative grid's size comes from the occupancy, which is that of the build for any block.
    TRY(shape.cooperative ? build_for_any_block(&build, kernel) : build_for(&build, kernel, shape.block));
    TRY(check_fit(build, shape));
    if (extra) TRY(read_extra(&buffer, extra, build->recipe->argument_bytes));
    REQUIRE(arguments || buffer || !build->recipe->count, INVALID_VALUE);
    work->type = KERNEL_WORK;
    return PUT(Launch, &work->launch, (Launch){build, shape, arguments, buffer});
}

Status launch_extended(const LaunchConfiguration *given, Kernel *kernel, void **arguments, void **extra,
                       void *default_stream, bool driver) {
    enum { COOPERATIVE = 2, CLUSTER = 4, TRIGGER_EVENT = 7, STARTED_EVENT = 12, UPDATABLE = 13, LAST = 16 };
    Shape shape = {given->grid, given->block, driver ? (unsigned)given->shared : given->shared, false};
    const LaunchAttribute *first = given->attributes, *end = first + given->attribute_count;
    REQUIRE(first || !given->attribute_count, INVALID_VALUE);
    for (const LaunchAttribute *one = first; one < end;
         one++) {  // the others only permit or prefer something
        REQUIRE((unsigned)one->id <= LAST, INVALID_VALUE);
        if (one->id == COOPERATIVE) shape.cooperative = one->number;
        if (one->id == CLUSTER)
            REQUIRE(one->cluster.x * one->cluster.y * one->cluster.z <= 1, lacking("a cluster launch"));
        if (one->id == UPDATABLE) REQUIRE(!one->number, lacking("a graph node that kernels can update"));
    }
    Stream *stream;
    Work work;
    TRY(find_stream(&stream, given->stream ?: default_stream));
    TRY(launch_work(&work, kernel, shape, arguments, extra) ?: submit(stream, &work));
    for (const LaunchAttribute *one = first; one < end;
         one++) {  // these may come as late as the kernel's end
        Event *event;
        if (one->id == TRIGGER_EVENT || one->id == STARTED_EVENT)
            TRY(handle_require(&event, one->event, EVENT, INVALID_HANDLE) ?: event_record(event, stream, 0));
    }
    return OK;
}

static void pack(char *buffer, const Launch *launch) {
    const Recipe *recipe = launch->build->recipe;
    if (launch->buffer) memcpy(buffer, launch->buffer, recipe->argument_bytes);
    else
        for (size_t i = 0; i < recipe->count; i++)
            memcpy(buffer + recipe->parameters[i].offset, launch->arguments[i], recipe->parameters[i].size);
}

static void point_into(void **arguments, char *buffer, const Recipe *recipe) {
    for (size_t i = 0; i < recipe->count; i++) arguments[i] = buffer + recipe->parameters[i].offset;
}

// Gives it its own copy of the arguments, in both forms and one allocation.
void launch_keep(Launch *launch) {
    const Recipe *recipe = launch->build->recipe;
    size_t table = ROUND_UP(recipe->count * sizeof(void *), 16);
    void **arguments = zeroed(table + recipe->argument_bytes);
    pack((char *)arguments + table, launch);
    point_into(arguments, (char *)arguments + table, recipe);
    launch->arguments = arguments;
    launch->buffer = (char *)arguments + table;
}

static Status dispatch(const Launch *launch, char *buffer, void *queue) {
    const Recipe *recipe = launch->build->recipe;
    void *function = launch->build->function;
    Dim3 grid = launch->shape.grid, block = launch->shape.block;
    unsigned x = block.x << recipe->spread, shared = launch->shape.shared;
    if (launch->shape.cooperative) {
        void *arguments[recipe->count + 1];
        point_into(arguments, buffer, recipe);
        return hip.ModuleLaunchCooperativeKernel(function, grid.x, grid.y, grid.z, x, block.y, block.z,
                                                 shared, queue, arguments);
    }
    size_t size = recipe->argument_bytes;
    void *extra[] = {(void *)EXTRA_BUFFER, buffer, (void *)EXTRA_SIZE, &size, (void *)HIP_EXTRA_END};
    return hip.ModuleLaunchKernel(function, grid.x, grid.y, grid.z, x, block.y, block.z, shared, queue, NULL,
                                  size ? extra : NULL);
}

Status launch_perform(const Launch *launch, Stream *stream) {
    Output *output = launch->build->output;
    _Alignas(16) char buffer[launch->build->recipe->argument_bytes + 1];
    pack(buffer, launch);
    if (output) pthread_rwlock_rdlock(&output->rewinding);
    Status status = dispatch(launch, buffer, stream->queue);
    if (output) pthread_rwlock_unlock(&output->rewinding);
    return status;
}

// A graph's kernel nodes

Status kernel_work(Work *work, const KernelNode *node, bool second_form) {
    Kernel *kernel;
    TRY(handle_require(&kernel, node->function ?: (second_form ? node->kernel : NULL), KERNEL,
                       INVALID_KERNEL));
    return launch_work(work, kernel, (Shape){node->grid, node->block, node->shared, false}, node->arguments,
                       node->extra);
}

Status kernel_parameters(KernelNode *node, const Work *work, bool driver, bool second_form) {
    const Launch *launch = &work->launch;
    Kernel *kernel = handle_add(KERNEL, launch->build->kernel);
    void *function = driver || !kernel->stub ? kernel : (void *)kernel->stub;
    KernelNode all = {
        function, launch->shape.grid, launch->shape.block, launch->shape.shared, launch->arguments, NULL,
        kernel,   current()};
    memcpy(node, &all, second_form ? sizeof all : offsetof(KernelNode, kernel));
    return OK;
}
