// Stream-ordered memory. A freed block waits in its pool: the stream that freed it may have it again at once,
// and any other once that stream has got as far.
#include "../core/core.h"

enum { REUSE_ALL = 3, THRESHOLD, RESERVED, RESERVED_MOST, USED, USED_MOST };
enum { PINNED_TYPE = 1, READ_AND_WRITE = 3, BLOCK_UNIT = 512 };

typedef struct {
    Pool *pool;
    char *address;
    size_t size, asked;
    uint64_t stream;  // the id of the one that freed it
    void *freed;      // HIP's event
} Block;

static List pools;

Pool *pool_of(const void *block) { return ((const Block *)block)->pool; }

Pool *pool_prepare(Pool *pool, Device *device) {
    *pool = (Pool){.device = device, .attributes = {0, true, true, true}};
    HOLD(&books);
    list_add(&pools, pool);
    return handle_add(POOL, pool);
}

static Status device_of(Device **device, Location location) {
    REQUIRE(location.type == AT_DEVICE, location.type ? lacking("a pool of host memory") : INVALID_VALUE);
    return find_device(device, location.id) ? INVALID_VALUE : OK;
}

Status pool_create(Pool **result, const PoolProperties *properties) {
    Device *device;
    REQUIRE(properties->type == PINNED_TYPE, INVALID_VALUE);
    TRY(device_of(&device, properties->location));
    *result = pool_prepare(zeroed(sizeof **result), device);
    return PUT(size_t, &(*result)->most_bytes, properties->most_bytes);
}

Status pool_at(Pool **result, const Location *location, int type, bool by_default) {
    Device *device;
    REQUIRE(type == PINNED_TYPE, lacking("a pool of managed memory"));
    TRY(device_of(&device, *location));
    return PUT(Pool *, result, by_default ? &device->default_pool : device->pool);
}

Status pool_select(Device *device, Pool *pool) {
    REQUIRE(pool->device == device, INVALID_VALUE);
    device->pool = pool;
    return OK;
}

static void count(Pool *pool, int attribute, int64_t change) {
    uint64_t *now = &pool->attributes[attribute], *most = now + 1;
    *now += change;
    *most = MOST(*most, *now);
}

static Block *take_idle(Pool *pool, size_t keep) {
    HOLD(&books);
    EACH(Block, block, &pool->spare) {
        if (pool->attributes[RESERVED] - block->size < keep || hip.EventQuery(block->freed)) continue;
        list_cut(&pool->spare, block_at);
        count(pool, RESERVED, -block->size);
        return block;
    }
    return NULL;
}

Status pool_trim(Pool *pool, size_t keep) {
    for (Block *block; (block = take_idle(pool, keep)); free(block)) {
        hip.EventDestroy(block->freed);
        hip.Free(block->address);
    }
    return OK;
}

// Frees idle blocks: all, or those past each pool's threshold. CUDA does that at every wait. Here freeing
// waits for the whole device, so we do it when that is idle anyway, and when the program asks what is
// reserved.
void pools_trim(Device *device, bool all) {
    HOLD(&books);
    EACH(Pool, pool, &pools)
        if (pool->device == device) pool_trim(pool, all ? 0 : pool->attributes[THRESHOLD]);
}

Status pool_destroy(Pool *pool) {
    Device *device = pool->device;
    REQUIRE(pool != &device->default_pool, INVALID_VALUE);
    HOLD(&books);
    handle_set(pool, POOL, NULL);
    list_remove(&pools, pool);
    if (device->pool == pool) device->pool = &device->default_pool;
    // Its blocks may still be in use, and pass to the default pool as they are freed.
    EACH(Block, block, &pool->spare) {
        list_add(&(block->pool = &device->default_pool)->spare, block);
        count(block->pool, RESERVED, block->size);
    }
    list_clear(&pool->spare);
    pool->destroyed = true;
    if (!pool->attributes[USED]) free(pool);
    return OK;
}

static Block *take_fitting(Pool *pool, size_t size, Stream *stream) {
    HOLD(&books);
    Block *best = NULL;
    EACH(Block, block, &pool->spare)
        if (size <= block->size && block->size <= 2 * size && (!best || block->size < best->size))
            if (block->stream == stream->id || !hip.EventQuery(block->freed)) best = block;
    list_remove(&pool->spare, best);
    return best;
}

Status pool_allocate(void **pointer, size_t bytes, Pool *pool, Stream *stream) {
    *pointer = NULL;
    TRY(capture_forbid_implicit(stream));
    if (!bytes) return OK;
    if (stream->capture) return capture_allocation(pointer, bytes, pool->device, stream);
    REQUIRE(bytes <= (pool->most_bytes ?: pool->device->memory), OUT_OF_MEMORY);
    Block *block = take_fitting(pool, ROUND_UP(bytes, BLOCK_UNIT), stream), new = {pool, .size = 0};
    if (!block) {
        new.size = ROUND_UP(bytes, BLOCK_UNIT);
        TRY(device_allocate(&new.address, new.size, pool->device));
        block = COPY_OF(new);
    }
    HOLD(&books);
    count(pool, RESERVED, new.size);
    count(pool, USED, block->asked = bytes);
    allocation_add((Allocation){block->address, bytes, POOL_MEMORY, .device = pool->device, .detail = block});
    return PUT(void *, pointer, block->address);
}

static Status give_back(Block *block, Stream *stream) {
    enum { UNTIMED = 2 };
    if (!block->freed) TRY(hip.EventCreateWithFlags(&block->freed, UNTIMED));
    TRY(hip.EventRecord(block->freed, stream->queue));
    block->stream = stream->id;
    HOLD(&books);
    Pool *pool = block->pool;
    count(pool, USED, -block->asked);
    if (pool->destroyed) count(block->pool = &pool->device->default_pool, RESERVED, block->size);
    list_add(&block->pool->spare, block);
    if (pool->destroyed && !pool->attributes[USED]) free(pool);
    return OK;
}

Status pool_free(void *address, Stream *stream) {
    Allocation old = allocation_at(address);
    Work work;
    if (!address) return OK;
    if (old.kind == GRAPH_MEMORY) return free_work(&work, address) ?: submit(stream, &work);
    TRY(capture_forbid_implicit(stream));
    REQUIRE(!stream->capture, INVALID_VALUE);
    if (old.kind != POOL_MEMORY) return free_device(address);
    return allocation_take(&old, address, 1 << POOL_MEMORY) ? give_back(old.detail, stream) : INVALID_VALUE;
}

Status pool_attribute(Pool *pool, int attribute, void *value) {
    REQUIRE(0 < attribute && attribute <= USED_MOST, INVALID_VALUE);
    if (attribute == RESERVED) pools_trim(pool->device, false);
    HOLD(&books);
    uint64_t number = pool->attributes[attribute];
    return attribute <= REUSE_ALL ? PUT(int, value, number) : PUT(uint64_t, value, number);
}

Status pool_set_attribute(Pool *pool, int attribute, const void *value) {
    REQUIRE(0 < attribute && attribute <= USED_MOST && attribute != RESERVED && attribute != USED,
            INVALID_VALUE);
    HOLD(&books);
    uint64_t number = attribute <= REUSE_ALL ? *(int *)value != 0 : *(uint64_t *)value;
    REQUIRE(attribute <= THRESHOLD || !number, INVALID_VALUE);
    return PUT(uint64_t, &pool->attributes[attribute],
               attribute <= THRESHOLD ? number : pool->attributes[attribute - 1]);
}

Status pool_access(unsigned *flags, Pool *pool, const Location *location) {
    Device *device;
    TRY(device_of(&device, *location));
    HOLD(&books);
    return PUT(unsigned, flags,
               device == pool->device || pool->peers >> device->index & 1 ? READ_AND_WRITE : 0);
}

// HIP opens all of a device's memory to a peer at once.
Status pool_set_access(Pool *pool, const Access *accesses, size_t count) {
    for (const Access *access = accesses; access < accesses + count; access++) {
        Device *device;
        TRY(device_of(&device, access->location));
        REQUIRE(device != pool->device || access->flags == READ_AND_WRITE, INVALID_DEVICE);
        if (device == pool->device) continue;
        Status status =
            access->flags ? device_use(device) ?: hip.DeviceEnablePeerAccess(pool->device->index, 0) : OK;
        REQUIRE(!status || status == PEER_ALREADY_ENABLED, status);
        HOLD(&books);
        pool->peers = (pool->peers & ~(1ull << device->index)) | (uint64_t)(access->flags != 0)
                                                                     << device->index;
    }
    return OK;
}
