// Launches: their forms, and what CUDA checks.
#include "../core/core.h"

enum { MOST_BLOCK_Z = 64, MOST_GRID_YZ = 65535, PORTABLE_CLUSTER = 8, LARGEST_CLUSTER = 16 };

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
    REQUIRE(fits && volume(block) <= MOST_THREADS, INVALID_CONFIGURATION);
    return shape.shared <= MOST_SHARED ? OK : INVALID_VALUE;
}

static Status check_cluster(const Kernel *kernel, Dim3 cluster, Dim3 grid) {
    REQUIRE(volume(cluster) - 1 < largest_cluster(kernel), INVALID_CLUSTER);
    return grid.x % cluster.x || grid.y % cluster.y || grid.z % cluster.z ? INVALID_CLUSTER : OK;
}

static Status check_fit(const Build *build, Shape shape) {
    const Recipe *recipe = build->recipe;
    REQUIRE(volume(shape.block) <= recipe->most_threads, INVALID_VALUE);
    REQUIRE(!recipe->required_block.x || same_dim3(recipe->required_block, shape.block), INVALID_VALUE);
    REQUIRE(shape.shared <= (size_t)dynamic_shared_limit(build), INVALID_VALUE);
    if (volume(recipe->cluster) > 1) TRY(check_cluster(build->kernel, recipe->cluster, shape.grid));
    size_t shared = recipe->shared_bytes + as_dispatched(recipe, shape).shared;
    if (recipe->overflow_slot_bytes && shared > recipe->most_shared_bytes) {
        say("%s needs %zu bytes of shared memory in one work-group, which can have %u", build->kernel->name,
            shared, recipe->most_shared_bytes);
        return INVALID_VALUE;
    }
    if (!shape.cooperative) return OK;
    uint64_t resident;
    TRY(resident_groups(&resident, build, shape));
    return volume(as_dispatched(recipe, shape).grid) <= resident ? OK : COOPERATIVE_TOO_LARGE;
}

unsigned largest_cluster(const Kernel *kernel) {
    return kernel->large_clusters ? LARGEST_CLUSTER : PORTABLE_CLUSTER;
}

// The build for a launch of this shape, if CUDA would allow one.
Status launch_build(Build **build, Kernel *kernel, Shape *shape) {
    if (!shape->cluster.x)
        shape->cluster = (Dim3){kernel->cluster[0], kernel->cluster[1], kernel->cluster[2]};
    TRY(check_shape(*shape));
    if (shape->cluster.x) TRY(check_cluster(kernel, shape->cluster, shape->grid));
    return build_for(build, kernel, *shape) ?: check_fit(*build, *shape);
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
    REQUIRE(!arguments || !extra, INVALID_VALUE);
    TRY(launch_build(&build, kernel, &shape));
    if (extra) TRY(read_extra(&buffer, extra, build->recipe->argument_bytes));
    REQUIRE(arguments || buffer || !build->recipe->count, INVALID_VALUE);
    work->type = KERNEL_WORK;
    return PUT(Launch, &work->launch, (Launch){build, current(), shape, arguments, buffer});
}

Status launch(Kernel *kernel, Shape shape, void **arguments, void **extra, Stream *stream) {
    Work work;
    Status status = launch_work(&work, kernel, shape, arguments, extra);
    return status ? capture_miss(stream, status) : submit(stream, &work);
}

enum { TRIGGER_EVENT = 7, STARTED_EVENT = 12, UPDATABLE = 13, LAST_ATTRIBUTE = 16 };

// The other attributes only permit or prefer something.
static Status shape_attribute(Shape *shape, const LaunchAttribute *one) {
    REQUIRE((unsigned)one->id <= LAST_ATTRIBUTE, INVALID_VALUE);
    if (one->id == COOPERATIVE_LAUNCH) shape->cooperative = one->number;
    if (one->id == CLUSTER_LAUNCH) shape->cluster = one->cluster;
    return one->id == UPDATABLE && one->number ? lacking("a graph node that kernels can update") : OK;
}

Status shape_configured(Shape *shape, const LaunchConfiguration *given, bool driver) {
    *shape = (Shape){given->grid, given->block, .shared = driver ? (unsigned)given->shared : given->shared};
    REQUIRE(given->attributes || !given->attribute_count, INVALID_VALUE);
    for (unsigned i = 0; i < given->attribute_count; i++) TRY(shape_attribute(shape, &given->attributes[i]));
    return OK;
}

Status launch_extended(const LaunchConfiguration *given, Kernel *kernel, void **arguments, void **extra,
                       void *default_stream, bool driver) {
    Shape shape;
    Stream *stream;
    TRY(shape_configured(&shape, given, driver) ?: find_stream(&stream, given->stream ?: default_stream));
    TRY(launch(kernel, shape, arguments, extra, stream));
    for (unsigned i = 0; i < given->attribute_count; i++) {  // these may come as late as the kernel's end
        const LaunchAttribute *one = &given->attributes[i];
        Event *event;
        if (one->id == TRIGGER_EVENT || one->id == STARTED_EVENT)
            TRY(handle_require(&event, one->event, EVENT, INVALID_HANDLE) ?: event_record(event, stream, 0));
    }
    return OK;
}

// A graph's kernel nodes

Status kernel_work(Work *work, const KernelNode *node, bool second_form) {
    Kernel *kernel;
    TRY(handle_require(&kernel, node->function ?: (second_form ? node->kernel : NULL), KERNEL,
                       INVALID_KERNEL));
    return launch_work(work, kernel, (Shape){node->grid, node->block, .shared = node->shared},
                       node->arguments, node->extra);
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
