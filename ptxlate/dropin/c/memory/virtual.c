// Reserved addresses, and chunks of memory mapped there. HIP takes one mapping in a call, where CUDA takes
// any run of them.
#include "../core/core.h"

enum { GRANULARITY = 2 << 20, PINNED_TYPE = 1 };  // NVIDIA's granularity, and a multiple of AMD's

typedef struct {
    char *address;
    size_t size;
} Range;

typedef struct {
    Chunk *chunk;
    uint64_t readers, writers;  // a bit for each device
} Mapping;

static List ranges;

static Status device_of(Device **device, const ChunkProperties *properties) {
    REQUIRE(properties->type == PINNED_TYPE && properties->location.type, INVALID_VALUE);
    REQUIRE(properties->location.type == AT_DEVICE, lacking("virtual memory on the host"));
    return find_device(device, properties->location.id);
}

Status virtual_granularity(size_t *bytes, const ChunkProperties *properties) {
    return device_of(&(Device *){0}, properties) ?: PUT(size_t, bytes, GRANULARITY);
}

Status virtual_reserve(void **pointer, size_t bytes, size_t alignment, void *wish) {
    REQUIRE(bytes && bytes % GRANULARITY == 0 && !(alignment & (alignment - 1)), INVALID_VALUE);
    TRY(hip.MemAddressReserve(pointer, bytes, MOST(alignment, GRANULARITY), wish, 0));
    HOLD(&books);
    list_add(&ranges, NEW(Range, *pointer, bytes));
    return OK;
}

static Range *range_at(const char *address) {
    EACH(Range, range, &ranges)
        if ((size_t)(address - range->address) < range->size) return range;
    return NULL;
}

Status virtual_free(char *address, size_t bytes) {
    HOLD(&books);
    Range *range = range_at(address);
    REQUIRE(range && range->address == address && range->size == bytes, INVALID_VALUE);
    REQUIRE(!allocation_in(address, bytes), INVALID_VALUE);
    list_remove(&ranges, range);
    free(range);
    return hip.MemAddressFree(address, bytes);
}

Status chunk_create(Chunk **result, size_t bytes, const ChunkProperties *properties) {
    Device *device;
    void *chunk;
    TRY(device_of(&device, properties));
    REQUIRE(bytes && bytes % GRANULARITY == 0, INVALID_VALUE);
    REQUIRE(bytes <= device->memory, OUT_OF_MEMORY);
    TRY(hip.MemCreate(&chunk, bytes, &(ChunkProperties){PINNED_TYPE, .location = properties->location}, 0));
    return PUT(Chunk *, result, handle_add(CHUNK, NEW(Chunk, chunk, bytes, *properties, 1)));
}

Status chunk_release(Chunk *chunk) {
    HOLD(&books);
    if (--chunk->references) return OK;
    Status status = hip.MemRelease(chunk->chunk);
    handle_set(chunk, CHUNK, NULL);
    free(chunk);
    return status;
}

static Mapping *mapping_at(const void *address) {
    Allocation one = allocation_at(address);
    return one.kind == MAPPED_MEMORY ? one.detail : NULL;
}

Status chunk_retain(Chunk **chunk, void *address) {
    HOLD(&books);
    REQUIRE(mapping_at(address), INVALID_VALUE);
    (*chunk = mapping_at(address)->chunk)->references++;
    return OK;
}

Status virtual_map(char *address, size_t bytes, size_t offset, Chunk *chunk) {
    HOLD(&books);
    REQUIRE(bytes && bytes % GRANULARITY == 0 && bytes <= chunk->size, INVALID_VALUE);
    REQUIRE(!offset, NOT_SUPPORTED);
    REQUIRE(range_at(address) && range_at(address + bytes - 1) && !allocation_in(address, bytes),
            INVALID_VALUE);
    REQUIRE((address - range_at(address)->address) % GRANULARITY == 0, INVALID_VALUE);
    TRY(hip.MemMap(address, bytes, 0, chunk->chunk, 0));
    chunk->references++;
    Device *device = &devices[chunk->properties.location.id];
    allocation_add((Allocation){address, bytes, MAPPED_MEMORY, .device = device,
                                .detail = NEW(Mapping, .chunk = chunk)});
    return OK;
}

// Whether the range is a run of whole mappings.
static Status check_run(const char *address, size_t bytes) {
    const char *at = address;
    while (at < address + bytes && mapping_at(at) && allocation_at(at).address == at)
        at += allocation_at(at).size;
    return bytes && at == address + bytes ? OK : INVALID_VALUE;
}

Status virtual_unmap(char *address, size_t bytes) {
    TRY(check_run(address, bytes));
    TRY(device_use(allocation_at(address).device) ?: hip.DeviceSynchronize());
    HOLD(&books);
    for (Allocation one; bytes; address += one.size, bytes -= one.size) {
        REQUIRE(allocation_take(&one, address, 1 << MAPPED_MEMORY), INVALID_VALUE);
        TRY(hip.MemUnmap(address, one.size));
        TRY(chunk_release(((Mapping *)one.detail)->chunk));
        free(one.detail);
    }
    return OK;
}

Status virtual_set_access(char *address, size_t bytes, const Access *accesses, size_t count) {
    HOLD(&books);
    TRY(check_run(address, bytes));
    for (size_t i = 0; i < count; i++) {
        REQUIRE(accesses[i].location.type == AT_DEVICE && accesses[i].flags <= 3, INVALID_VALUE);
        TRY(find_device(&(Device *){0}, accesses[i].location.id));
    }
    for (Allocation one; bytes; address += one.size, bytes -= one.size) {
        Mapping *mapping = (one = allocation_at(address)).detail;
        TRY(hip.MemSetAccess(address, one.size, accesses, count));
        for (const Access *access = accesses; access < accesses + count; access++) {
            uint64_t bit = 1ull << access->location.id;
            mapping->readers = access->flags & 1 ? mapping->readers | bit : mapping->readers & ~bit;
            mapping->writers = access->flags & 2 ? mapping->writers | bit : mapping->writers & ~bit;
        }
    }
    return OK;
}

Status virtual_access(uint64_t *flags, const Location *location, void *address) {
    HOLD(&books);
    Mapping *mapping = mapping_at(address);
    REQUIRE(mapping && location->type == AT_DEVICE, INVALID_VALUE);
    TRY(find_device(&(Device *){0}, location->id));
    return PUT(uint64_t, flags,
               (mapping->readers >> location->id & 1) | (mapping->writers >> location->id & 1) << 1);
}
