// Contexts. HIP has one for each device, so ours are only owners of resources.
// A Context is never freed: any thread may still have it as its current one.
#include "core.h"

enum { STACK_LIMIT, PRINT_LIMIT, HEAP_LIMIT };
// The first two are what the translated code has, whatever is asked. The last four change nothing here.
static const size_t default_limits[] = {16 << 10, 8 << 20, 8 << 20, 2, 2048, 64, 0};
enum { LARGEST_HEAP = 2047 << 20, HEAP_HEADER = 256 };

Context *context_prepare(Context *context, Device *device) {
    *context = (Context){.device = device, .legacy = {.context = context, .id = new_id()}};
    pthread_mutex_init(&context->output.showing, NULL);
    pthread_rwlock_init(&context->output.rewinding, NULL);
    return handle_add(CONTEXT, context);
}

static Status context_start(Context *context) {
    HOLD(&books);
    if (context->id) return OK;
    memcpy(context->limits, default_limits, sizeof default_limits);
    context->id = new_id();
    return OK;
}

// Frees all that the context owns. A primary one starts again at its next use.
Status context_stop(Context *context) {
    if (!context->id) return OK;
    TRY(device_use(context->device));
    context_settle(context, hip.DeviceSynchronize());
    HOLD(&books);
    streams_drop(context);
    handles_visit(EVENT, event_drop, context);
    handles_visit(TEXTURE, texture_drop, context);
    handles_visit(ARRAY, array_drop, context);
    builds_unload(context);
    allocations_drop(context);
    pools_trim(context->device, true);
    output_reset(&context->output);
    if (context->own_queue) hip.StreamDestroy(context->own_queue);
    context->own_queue = context->overflow_pool = context->heap = NULL;
    context->used_by_runtime = false;
    context->id = 0;
    context->failure = OK;
    return hip.DeviceSynchronize() ? hip.DeviceReset() : OK;  // HIP keeps a kernel's failure too
}

// A kernel's failure stays until the context stops. Returns the first one.
Status context_fail(Context *context, Status status) {
    atomic_compare_exchange_strong(&context->failure, &(Status){OK}, status);
    return context->failure;
}

// Follows every wait for the device, whose status is `waited`: shows what kernels printed, and if one failed.
Status context_settle(Context *context, Status waited) {
    Status failure = output_show(context, true);
    return failure ? context_fail(context, failure) : waited;
}

Status context_synchronize(Context *context) {
    TRY(capture_forbid_waiting(context));
    TRY(device_use(context->device));
    TRY(context_settle(context, hip.DeviceSynchronize()));
    pools_trim(context->device, false);
    return context->failure;
}

// Copies or fills device memory now, without waiting for any of the program's streams.
Status context_write(Context *context, void *to, const void *from, size_t bytes) {
    {
        HOLD(&books);
        if (!context->own_queue) TRY(hip.StreamCreateWithPriority(&context->own_queue, NON_BLOCKING, 0));
    }
    void *queue = context->own_queue;
    if (!bytes) return OK;
    TRY(from ? hip.MemcpyAsync(to, from, bytes, ANY_DIRECTION, queue)
             : hip.MemsetD8Async(to, 0, bytes, queue));
    return hip.StreamSynchronize(queue);
}

Status context_set_flags(Context *context, unsigned flags) {
    unsigned schedule = flags & 7;
    REQUIRE(flags <= 0xff && !(schedule & (schedule - 1)), INVALID_VALUE);
    HOLD(&books);
    return PUT(unsigned, &context->flags, flags);
}

// Null stands for the current one.
Status find_context(Context **context, void *handle) {
    TRY(handle_require(context, handle ?: current(), CONTEXT, INVALID_CONTEXT));
    return (*context)->id ? OK : CONTEXT_DESTROYED;
}

Status context_create(Context **result, unsigned flags, Device *device) {
    TRY(context_set_flags(&(Context){0}, flags));
    Context *context = context_prepare(zeroed(sizeof *context), device);
    context->flags = flags;
    return context_start(context) ?: context_push(*result = context);
}

Status context_destroy(void *handle) {
    Context *context;
    TRY(handle_require(&context, handle, CONTEXT, INVALID_CONTEXT));
    REQUIRE(!context->primary && context->id, INVALID_CONTEXT);
    if (context == current()) thread.depth--;
    return context_stop(context);
}

// The thread's stack

Status context_push(void *handle) {
    REQUIRE(thread.depth < (int)COUNT(thread.contexts), OUT_OF_MEMORY);
    TRY(handle_require(&thread.contexts[thread.depth], handle, CONTEXT, INVALID_CONTEXT));
    thread.depth++;
    return OK;
}

Status context_pop(Context **context) {
    TRY(PUT_IF(Context *, context, current()));
    REQUIRE(thread.depth, INVALID_CONTEXT);
    thread.depth--;
    return OK;
}

Status context_replace(void *handle) {
    REQUIRE(!handle || handle_find(handle, CONTEXT), INVALID_CONTEXT);
    if (thread.depth) thread.depth--;
    return handle ? context_push(handle) : OK;
}

// Primary contexts

Status primary_start(Device *device) {
    HOLD(&books);
    device->primary.used_by_runtime = true;
    return context_start(&device->primary);
}

Status primary_retain(Context **context, Device *device) {
    HOLD(&books);
    device->primary.retained++;
    return context_start(*context = &device->primary);
}

Status primary_release(Device *device) {
    Context *context = &device->primary;
    {
        HOLD(&books);
        REQUIRE(context->retained, INVALID_CONTEXT);
        if (--context->retained || context->used_by_runtime) return OK;
        context->flags = 0;
    }
    return context_stop(context);
}

Status primary_set_flags(Device *device, unsigned flags) {
    return context_set_flags(&device->primary, flags & ~MAP_HOST);
}

// Limits

Status limit_get(size_t *value, int limit) {
    REQUIRE((unsigned)limit < COUNT(default_limits), INVALID_VALUE);
    HOLD(&books);
    return PUT(size_t, value, current()->limits[limit]);
}

Status limit_set(int limit, size_t value) {
    static const char *const fixed[] = {"a thread's stack", "the buffer of printf"};
    static bool said[COUNT(fixed)];
    REQUIRE((unsigned)limit < COUNT(default_limits), INVALID_VALUE);
    HOLD(&books);
    if (limit == HEAP_LIMIT) REQUIRE(!current()->heap, INVALID_VALUE);
    if (limit == HEAP_LIMIT) REQUIRE(value <= LARGEST_HEAP, OUT_OF_MEMORY);
    if (limit < HEAP_LIMIT && value > default_limits[limit] && !said[limit]) {
        said[limit] = true;
        say("%s stays at %zu bytes, though the program asks for %zu", fixed[limit], default_limits[limit],
            value);
    }
    return PUT(size_t, &current()->limits[limit], value);
}

// The heap of `malloc`, for all modules: see ptx/builtins.ptx. Its blocks are powers of two, so up to half is
// lost.
Status context_heap(Context *context, size_t declared, char **address) {
    size_t limit;
    TRY(limit_get(&limit, HEAP_LIMIT));
    if (!context->heap) {
        uint64_t bytes = MOST(2 * limit + HEAP_HEADER, declared),
                 header[HEAP_HEADER / 8] = {bytes - declared};
        void *heap;
        TRY(allocate_ours(&heap, bytes, DEVICE_MEMORY, 0)
                ?: context_write(context, heap, header, sizeof header));
        keep_first(&context->heap, heap);
    }
    return PUT(void *, address, context->heap);
}
