// What graphs own: memory, and the program's objects.
#include "../core/core.h"

// A graph's allocation has its memory from the making of its node until no node names it and it has been
// freed.
Status allocation_work(Work *work, AllocationNode *node) {
    Device *device;
    REQUIRE(node->bytes && node->pool.location.type == AT_DEVICE, INVALID_VALUE);
    TRY(find_device(&device, node->pool.location.id) ?: device_allocate(&node->address, node->bytes, device));
    GraphMemory *memory = NEW(GraphMemory, *node, .device = device);
    HOLD(&books);
    allocation_add(
        (Allocation){node->address, node->bytes, GRAPH_MEMORY, .device = device, .detail = memory});
    device->graph_bytes[0] += node->bytes;
    device->graph_bytes[1] = MOST(device->graph_bytes[0], device->graph_bytes[1]);
    return PUT(Work, work, (Work){ALLOCATE_WORK, .memory = memory});
}

Status free_work(Work *work, void *address) {
    Allocation one = allocation_at(address);
    REQUIRE(one.kind == GRAPH_MEMORY && one.address == address, INVALID_VALUE);
    return PUT(Work, work, (Work){FREE_WORK, .memory = one.detail});
}

void graph_memory_release(GraphMemory *memory) {
    {
        HOLD(&books);
        if (--memory->references) return;
        memory->device->graph_bytes[0] -= memory->parameters.bytes;
    }
    free_ours(memory->parameters.address);
    free(memory);
}

Status graph_memory_perform(GraphMemory *memory, bool allocate) {
    {
        HOLD(&books);
        if (memory->live == allocate) return allocate ? OK : INVALID_VALUE;
        memory->live = allocate;
        memory->references += allocate;
    }
    if (!allocate) graph_memory_release(memory);
    return OK;
}

// Whether an earlier launch has left an allocation of this graph's unfreed.
bool graph_memory_is_live(const Graph *graph) {
    HOLD(&books);
    EACH(Node, node, &graph->nodes)
        if (node->work.type == ALLOCATE_WORK && node->work.memory->live) return true;
    return false;
}

Status object_create(Object **result, HostCall destroy, unsigned references) {
    REQUIRE(0 < references && references <= INT32_MAX, INVALID_VALUE);
    return PUT(Object *, result, handle_add(OBJECT, NEW(Object, destroy, references)));
}

Status object_retain(Object *object, unsigned count) {
    REQUIRE(0 < count && count <= INT32_MAX, INVALID_VALUE);
    HOLD(&books);
    object->references += count;
    return OK;
}

Status object_release(Object *object, unsigned count) {
    {
        HOLD(&books);
        REQUIRE(0 < count && count <= object->references, INVALID_VALUE);
        if (object->references -= count) return OK;
    }
    handle_set(object, OBJECT, NULL);
    object->destroy.function(object->destroy.data);
    free(object);
    return OK;
}

Status graph_retain_object(Graph *graph, Object *object, unsigned count, unsigned flags) {
    enum { MOVE = 1 };
    REQUIRE(flags <= MOVE && count, INVALID_VALUE);
    if (flags != MOVE) TRY(object_retain(object, count));
    while (count--) list_add(&graph->objects, object);
    return OK;
}

Status graph_release_object(Graph *graph, Object *object, unsigned count) {
    for (unsigned i = 0; i < count; i++) REQUIRE(list_remove(&graph->objects, object), INVALID_VALUE);
    return object_release(object, count);
}
