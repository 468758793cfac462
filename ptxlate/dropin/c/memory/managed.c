// Advice on managed memory. It changes only speed, so HIP is told and its answer ignored: without XNACK it
// keeps such memory on the host. What was advised is kept for each page, to be read back.
#include "../core/core.h"

enum { PAGE = 4096, CPU = -1, NOWHERE = -2 };
enum { READ_MOSTLY = 1, NOT_READ_MOSTLY, PREFER, NO_PREFERENCE, ACCESSED_BY, NOT_ACCESSED_BY };

typedef struct {
    bool read_mostly;
    unsigned char preferred, prefetched;  // a device's index less NOWHERE
    uint32_t accessed_by;                 // a bit for the CPU, then one for each device
} Advice;

Location location_of(int device) { return (Location){device == CPU ? AT_HOST : AT_DEVICE, device}; }

static Status device_at(int *device, Location location) {
    REQUIRE(AT_DEVICE <= location.type && location.type <= AT_OWN_NUMA_NODE, INVALID_VALUE);
    *device = location.type == AT_DEVICE ? location.id : CPU;
    return location.type == AT_DEVICE ? find_device(&(Device *){0}, location.id) : OK;
}

// The advice for a range. Hold `books`.
static Status pages_of(Advice **first, Advice **end, const char *address, size_t bytes) {
    Allocation *one = allocation_in(address, 1);
    REQUIRE(one && one->kind == MANAGED_MEMORY, INVALID_VALUE);
    size_t offset = address - one->address;
    REQUIRE(bytes && bytes <= one->size - offset, INVALID_VALUE);
    if (!one->detail) one->detail = zeroed((one->size / PAGE + 1) * sizeof(Advice));
    *first = (Advice *)one->detail + offset / PAGE;
    *end = (Advice *)one->detail + (offset + bytes - 1) / PAGE + 1;
    return OK;
}

Status managed_prefetch(void *address, size_t bytes, Location location, Stream *stream) {
    int device;
    Advice *page, *end;
    TRY(device_at(&device, location));
    {
        HOLD(&books);
        TRY(pages_of(&page, &end, address, bytes));
        for (; page < end; page++) page->prefetched = device - NOWHERE;
    }
    if (!stream->capture) hip.MemPrefetchAsync(address, bytes, device, stream->queue);
    return OK;
}

Status managed_advise(void *address, size_t bytes, int advice, Location location) {
    int device = CPU;
    Advice *page, *end;
    REQUIRE(READ_MOSTLY <= advice && advice <= NOT_ACCESSED_BY, INVALID_VALUE);
    if (advice == PREFER || advice >= ACCESSED_BY) TRY(device_at(&device, location));
    HOLD(&books);
    TRY(pages_of(&page, &end, address, bytes));
    for (uint32_t bit = 1u << (device - CPU); page < end; page++) {
        if (advice <= NOT_READ_MOSTLY) page->read_mostly = advice == READ_MOSTLY;
        else if (advice <= NO_PREFERENCE) page->preferred = advice == PREFER ? device - NOWHERE : 0;
        else page->accessed_by = advice == ACCESSED_BY ? page->accessed_by | bit : page->accessed_by & ~bit;
    }
    hip.MemAdvise(address, bytes, advice, device);
    return OK;
}

static Status attribute_of(int *value, size_t room, int attribute, Advice all) {
    enum {
        IS_READ_MOSTLY = 1,
        PREFERRED,
        ACCESSORS,
        PREFETCHED,
        PREFERRED_TYPE,
        PREFERRED_ID,
        PREFETCHED_TYPE,
        LAST
    };
    REQUIRE(value && IS_READ_MOSTLY <= attribute && attribute <= LAST, INVALID_VALUE);
    REQUIRE(attribute == ACCESSORS ? room && room % sizeof(int) == 0 : room == sizeof(int), INVALID_VALUE);
    if (attribute == ACCESSORS) {
        for (size_t i = 0; i < room / sizeof(int); i++, all.accessed_by &= all.accessed_by - 1)
            value[i] = all.accessed_by ? __builtin_ctz(all.accessed_by) + CPU : NOWHERE;
        return OK;
    }
    int device =
        NOWHERE + (attribute == PREFETCHED || attribute >= PREFETCHED_TYPE ? all.prefetched : all.preferred);
    if (attribute == PREFERRED_TYPE || attribute == PREFETCHED_TYPE)
        return PUT(int, value, device == NOWHERE ? 0 : location_of(device).type);
    return PUT(int, value, attribute == IS_READ_MOSTLY ? all.read_mostly : device);
}

// Each attribute tells what all pages of the range have in common.
Status managed_attributes(void **values, const size_t *rooms, const int *attributes, size_t count,
                          void *address, size_t bytes) {
    Advice *page, *end;
    HOLD(&books);
    TRY(pages_of(&page, &end, address, bytes));
    Advice all = *page;
    for (; page < end; page++) {
        all.read_mostly &= page->read_mostly;
        all.accessed_by &= page->accessed_by;
        if (all.preferred != page->preferred) all.preferred = 0;
        if (all.prefetched != page->prefetched) all.prefetched = 0;
    }
    for (size_t i = 0; i < count; i++) TRY(attribute_of(values[i], rooms[i], attributes[i], all));
    return OK;
}

// It promises that other streams keep away from the memory, which nothing here relies on.
Status managed_attach(void *address, size_t bytes, unsigned flags, const Stream *stream) {
    enum { GLOBAL = 1, HOST = 2, SINGLE = 4 };
    Allocation one = allocation_at(address);
    REQUIRE(flags == GLOBAL || flags == HOST || (flags == SINGLE && stream->queue), INVALID_VALUE);
    return one.kind == MANAGED_MEMORY && (!bytes || bytes == one.size) ? OK : INVALID_VALUE;
}
