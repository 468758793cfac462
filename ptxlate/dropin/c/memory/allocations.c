// Device, pinned, registered and managed memory, and the table that says what any address is.
#include <sys/mman.h>

#include "../core/core.h"

enum { PITCH_ALIGNMENT = 256, PAGE = 4096, HIP_MAPPED = 2 };
static List table;  // of Allocation, by address

// The position of the first allocation that ends after `address`.
static size_t position_of(const char *address) {
    size_t low = 0, high = table.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const Allocation *one = table.items[middle];
        if (one->address + one->size <= address) low = middle + 1;
        else high = middle;
    }
    return low;
}

// The first allocation that overlaps a range. Hold `books` to use it.
Allocation *allocation_in(const void *address, size_t size) {
    size_t at = position_of(address);
    Allocation *one = at < table.count ? table.items[at] : NULL;
    return one && (one->address <= (char *)address || (size_t)(one->address - (char *)address) < size) ? one
                                                                                                       : NULL;
}

// A copy of the record, whose kind is NO_MEMORY if there is none.
Allocation allocation_at(const void *address) {
    HOLD(&books);
    return *(allocation_in(address, 1) ?: &(Allocation){0});
}

void allocation_add(Allocation new) {
    HOLD(&books);
    new.id = new_id();
    new.on_device = new.on_device ?: new.address;
    list_insert(&table, position_of(new.address), COPY_OF(new));
}

void allocation_remove(const void *address) {
    HOLD(&books);
    size_t at = position_of(address);
    free(table.items[at]);
    list_cut(&table, at);
}

static Status hip_allocate(void *pointer, size_t bytes, MemoryKind kind, unsigned flags) {
    if (kind == MANAGED_MEMORY) return hip.MallocManaged(pointer, bytes, flags);
    if (kind == PINNED_MEMORY) return hip.HostMalloc(pointer, bytes, flags);
    return device_allocate(pointer, bytes, current()->device);
}

// Memory that no table knows of. The pools give theirs up if there is no other.
Status device_allocate(void *pointer, size_t bytes, Device *device) {
    REQUIRE(bytes <= device->memory, OUT_OF_MEMORY);
    TRY(device_use(device));
    if (!hip.Malloc(pointer, bytes)) return OK;
    hip.DeviceSynchronize();
    pools_trim(device, true);
    return hip.Malloc(pointer, bytes);
}

static Status allocate_recorded(void **pointer, Allocation new) {
    *pointer = NULL;
    if (!new.size) return OK;
    TRY(hip_allocate(&new.address, new.size, new.kind, new.flags));
    if (new.kind == PINNED_MEMORY) {  // HIP keeps it from a forked child, where NVIDIA's can be read
        size_t before = (uintptr_t)new.address % PAGE;
        madvise(new.address - before, new.size + before, MADV_DOFORK);
    }
    new.context = current();
    new.device = current()->device;
    allocation_add(new);
    return PUT(void *, pointer, new.address);
}

Status allocate(void **pointer, size_t bytes, MemoryKind kind, unsigned flags) {
    return allocate_recorded(pointer, (Allocation){.size = bytes, .kind = kind, .flags = flags});
}

Status allocate_ours(void *pointer, size_t bytes, MemoryKind kind, unsigned flags) {
    return allocate_recorded(pointer,
                             (Allocation){.size = bytes, .kind = kind, .flags = flags, .ours = true});
}

// The pitch and the size of a box whose width is in bytes.
Status box_size(size_t *pitch, size_t *bytes, Extent extent) {
    *pitch = ROUND_UP(extent.width, PITCH_ALIGNMENT);
    bool vast = *pitch < extent.width || __builtin_mul_overflow(*pitch, extent.height, bytes) ||
                __builtin_mul_overflow(*bytes, extent.depth, bytes);
    return vast ? OUT_OF_MEMORY : OK;
}

Status allocate_pitched(void **pointer, size_t *pitch, Extent extent) {
    size_t bytes;
    return box_size(pitch, &bytes, extent) ?: allocate(pointer, bytes, DEVICE_MEMORY, 0);
}

Status allocate_box(Pitched *box, Extent extent) {
    *box = (Pitched){.width = extent.width, .rows = extent.height};
    return allocate_pitched((void **)&box->address, &box->pitch, extent);
}

// Gives an allocation back, once it has left the table. HIP waits for the device first.
static Status release(Allocation old) {
    if (old.kind == MANAGED_MEMORY) free(old.detail);
    if (old.kind == PINNED_MEMORY) return hip.HostFree(old.address);
    return old.kind == REGISTERED_MEMORY ? hip.HostUnregister(old.address) : hip.Free(old.address);
}

// Takes the program's allocation that starts at `address` out of the table, if it is of one of the `kinds`.
bool allocation_take(Allocation *taken, const void *address, unsigned kinds) {
    HOLD(&books);
    *taken = allocation_at(address);
    if (!(kinds >> taken->kind & 1) || taken->address != address || taken->ours) return false;
    allocation_remove(address);
    return true;
}

Status free_device(void *address) {
    if (!address) return OK;
    Allocation old;
    if (allocation_take(&old, address, 1 << DEVICE_MEMORY | 1 << MANAGED_MEMORY))
        return context_settle(old.context, release(old));
    REQUIRE(old.kind == POOL_MEMORY || old.kind == GRAPH_MEMORY, INVALID_VALUE);
    return pool_free(address, &(current() ?: &old.device->primary)->legacy);
}

Status free_pinned(void *address) {
    Allocation old;
    return !address ? OK : allocation_take(&old, address, 1 << PINNED_MEMORY) ? release(old) : INVALID_VALUE;
}

void free_ours(void *address) {
    Allocation old = allocation_at(address);
    allocation_remove(old.address);
    release(old);
}

// For an allocation of ours that several threads may have made at once.
void keep_first(void *_Atomic *place, void *address) {
    if (!atomic_compare_exchange_strong(place, &(void *){NULL}, address)) free_ours(address);
}

void allocations_drop(Context *context) {
    for (size_t at = table.count; at--;) {
        Allocation *one = table.items[at];
        if (one->context == context) free_ours(one->address);
    }
}

Status host_register(char *address, size_t bytes, unsigned flags) {
    REQUIRE(bytes && flags < 16, INVALID_VALUE);
    HOLD(&books);
    Allocation *known = allocation_in(address, bytes);
    REQUIRE(!known, known->kind == REGISTERED_MEMORY ? ALREADY_REGISTERED : INVALID_VALUE);
    Allocation new = {address, bytes, REGISTERED_MEMORY, flags, current(), .device = current()->device};
    TRY(hip.HostRegister(address, bytes, HIP_MAPPED));
    TRY(hip.HostGetDevicePointer(&new.on_device, address, 0));
    allocation_add(new);
    return OK;
}

Status host_unregister(void *address) {
    Allocation old;
    if (allocation_take(&old, address, 1 << REGISTERED_MEMORY)) return release(old);
    return old.kind ? INVALID_VALUE : NOT_REGISTERED;
}
