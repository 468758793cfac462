// What a program may ask about a pointer.
#include "../core/core.h"

enum {
    CONTEXT_OF = 1,
    TYPE_OF,
    ON_DEVICE,
    ON_HOST,
    SYNCHRONOUS = 6,
    BUFFER_ID,
    IS_MANAGED,
    DEVICE_OF,
    CAN_IPC,
    RANGE_START,
    RANGE_SIZE,
    IS_MAPPED,
    HANDLE_TYPES,
    CAN_RDMA,
    ACCESS_FLAGS,
    POOL_OF,
    MAPPING_SIZE,
    MAPPING_START,
    BLOCK_ID
};

bool is_host_memory(MemoryKind kind) { return kind == PINNED_MEMORY || kind == REGISTERED_MEMORY; }

static void *on_device(const Allocation *one, char *address) {
    return one->kind ? one->on_device + (address - one->address) : NULL;
}

static void *on_host(const Allocation *one, char *address) {
    return is_host_memory(one->kind) || one->kind == MANAGED_MEMORY ? address : NULL;
}

Status host_device_pointer(void **result, void *address) {
    Allocation one = allocation_at(address);
    REQUIRE(on_host(&one, address), INVALID_VALUE);
    return PUT(void *, result, on_device(&one, address));
}

Status host_flags(unsigned *flags, void *address) {
    enum { MAPPED = 2 };  // all is, with unified addresses
    Allocation one = allocation_at(address);
    REQUIRE(is_host_memory(one.kind), INVALID_VALUE);
    return PUT(unsigned, flags, one.flags | MAPPED);
}

Status pointer_range(void **start, size_t *bytes, void *address) {
    Allocation one = allocation_at(address);
    REQUIRE(one.kind, NOT_FOUND);
    return PUT_IF(void *, start, one.address) ?: PUT_IF(size_t, bytes, one.size);
}

Status pointer_describe(PointerAttributes *result, void *address) {
    enum { UNREGISTERED, HOST, DEVICE, MANAGED, NO_INDEX = -2 };
    Allocation one = allocation_at(address);
    if (!one.kind)
        return PUT(PointerAttributes, result, (PointerAttributes){UNREGISTERED, NO_INDEX, NULL, address});
    int type = is_host_memory(one.kind) ? HOST : one.kind == MANAGED_MEMORY ? MANAGED : DEVICE;
    *result = (PointerAttributes){type, one.device->index, on_device(&one, address), on_host(&one, address)};
    return OK;
}

// An unknown pointer has zeros.
static Status attribute_of(void *value, int attribute, const Allocation *one, void *address) {
    switch (attribute) {
    case CONTEXT_OF: return PUT(void *, value, one->context);
    case TYPE_OF:
        return PUT(int, value, !one->kind ? 0 : is_host_memory(one->kind) ? HOST_TYPE : DEVICE_TYPE);
    case ON_DEVICE: return PUT(void *, value, on_device(one, address));
    case ON_HOST: return PUT(void *, value, on_host(one, address));
    case SYNCHRONOUS: return PUT(int, value, one->synchronous || one->kind == MANAGED_MEMORY);
    case BUFFER_ID:
    case BLOCK_ID: return PUT(uint64_t, value, one->id);
    case IS_MANAGED: return PUT(int, value, one->kind == MANAGED_MEMORY);
    case DEVICE_OF: return PUT(int, value, one->kind ? one->device->index : -2);
    case RANGE_START:
    case MAPPING_START: return PUT(void *, value, one->address);
    case RANGE_SIZE:
    case MAPPING_SIZE: return PUT(size_t, value, one->size);
    case IS_MAPPED: return PUT(int, value, one->kind != NO_MEMORY);
    case CAN_IPC:
    case CAN_RDMA: return PUT(bool, value, false);
    case HANDLE_TYPES: return PUT(int, value, 0);
    case ACCESS_FLAGS: return PUT(int, value, one->kind ? 3 : 0);
    case POOL_OF: return PUT(void *, value, one->kind == POOL_MEMORY ? pool_of(one->detail) : NULL);
    default: return INVALID_VALUE;
    }
}

Status pointer_attribute(void *value, int attribute, void *address) {
    Allocation one = allocation_at(address);
    REQUIRE(one.kind && (attribute != ON_HOST || on_host(&one, address)), INVALID_VALUE);
    return attribute_of(value, attribute, &one, address);
}

Status pointer_attributes(unsigned count, const int *attributes, void **values, void *address) {
    Allocation one = allocation_at(address);
    for (unsigned i = 0; i < count; i++) TRY(attribute_of(values[i], attributes[i], &one, address));
    return OK;
}

Status pointer_set_attribute(const bool *value, int attribute, void *address) {
    HOLD(&books);
    Allocation *one = allocation_in(address, 1);
    REQUIRE(one && attribute == SYNCHRONOUS, INVALID_VALUE);
    return PUT(bool, &one->synchronous, *value);
}
