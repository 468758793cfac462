// Devices: what they say of themselves, and their peers.
#include "core.h"

Device *devices;
int device_count;

enum { KIB = 1024, MOST_INT = 0x7fffffff };

// CUDA's attributes that are HIP's, by the number that each gives them.
static const int hip_attributes[][2] = {
    {PROCESSORS, 63},
    {THREADS_PER_PROCESSOR, 57},
    {SHARED_OPT_IN, 74},
    {SHARED_PER_PROCESSOR, 74},
    {PCI_BUS, 67},
    {PCI_DEVICE, 68},
    {PCI_DOMAIN, 69},
    {13, 5},       // the clock
    {18, 16},      // integrated
    {32, 0},       // ECC
    {36, 60},      // the memory's clock
    {37, 59},      // the bus's width
    {38, 19},      // L2
    {83, 24},      // managed memory,
    {89, 9},       // also while kernels run
    {95, 10},      // cooperative launches
    {102, 89},     // virtual memory
    {122, 10013},  // streams that wait for a word,
    {123, 10013},  // or for its bits to clear
};

// clang-format off
// The rest are those of the CUDA GPU that we present, or zero.
static const int own_attributes[ATTRIBUTE_COUNT] = {
    // Blocks, grids, shared and constant memory, the warp, pitches and registers
    [1] = 1024, 1024, 1024, 64, MOST_INT, 65535, 65535, 48 * KIB, 64 * KIB, 32, MOST_INT, 64 * KIB,
    [82] = 64 * KIB, [BLOCKS_PER_PROCESSOR] = 32,
    // Alignments
    [TEXTURE_ALIGNMENT] = 256, [30] = 256, [TEXTURE_PITCH_ALIGNMENT] = 32,
    // Textures and surfaces. Mipmaps are absent.
    [21] = 131072, 131072, 65536, 16384, 16384, 16384, 32768, 32768, 2048,
    [42] = 32768, 2048, 1, 32768, 32768, 8192, 8192, 32768,
    [52] = 32768, 32768, 2046,
    [55] = 32768, 131072, 65536, 16384, 16384, 16384, 32768, 2048, 32768, 32768, 2048, 32768, 32768, 2046,
    [TEXTURE_LINEAR_WIDTH] = 1 << 28, 131072, 65000, 2097120,
    // Overlap, mapped and registered host memory, unified addresses, priorities, caches and pools
    [15] = 1, [31] = 1, [40] = 2, [19] = 1, [99] = 1, [41] = 1, [78] = 1, [79] = 1, [80] = 1, [115] = 1,
    // The ratio of f32 to f64, the memory's domains, and no NUMA node
    [87] = 32, [126] = 1, [131] = -1, [134] = -1,
};

// The fields of cudaDeviceProp after the total memory, by the attribute that each holds.
enum { WIDE = 1 << 8, ONLY_12 = 1 << 9, ONLY_13 = 1 << 10, ATTRIBUTE_BITS = 0xff };
static const int property_fields[] = {
    8 | WIDE, 12, 10, 11 | WIDE, 1, 2, 3, 4, 5, 6, 7, 13 | ONLY_12, 9 | WIDE, 75, 76, 14 | WIDE, 51 | WIDE,
    15 | ONLY_12, 16, 17 | ONLY_12, 18, 19, 20 | ONLY_12,
    // Textures, then surfaces
    21, 77, 69 | ONLY_12, 22, 23, 73, 74, 70, 71, 72, 45, 46, 24, 25, 26, 47, 48, 49, 52, 42, 43, 27, 28, 29,
    53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 30 | WIDE,
    31, 32, 33, 34, 50, 35, 40, 41, 36 | ONLY_12, 37, 38, 108, 39, 78, 79, 80, 81 | WIDE, 82, 83, 84, 85, 86,
    87 | ONLY_12, 88, 89, 90, 91, 95, 96 | ONLY_12, 97 | WIDE, 100, 101, 106, 109, 111 | WIDE, 99, 112, 113,
    114, 115, 116, 117, 118, 119, 121, 125, 120, 129,
    130 | ONLY_13, 131 | ONLY_13, 133 | ONLY_13, 134 | ONLY_13, 139 | ONLY_13, 140 | ONLY_13, 143 | ONLY_13,
};
// clang-format on

// What we read of hipDeviceProp_tR0600.
typedef struct {
    char name[256];
    Uuid uuid;
    char luid[12];
    size_t memory;
    char others[864], arch[256], rest[512];
} HipProperties;

static Status device_open(Device *device, int index) {
    HipProperties found = {0};
    TRY(hip.GetDevicePropertiesR0600(&found, index));
    *device = (Device){.index = index, .uuid = found.uuid, .memory = found.memory};
    memcpy(device->name, found.name[0] ? found.name : found.arch, sizeof device->name - 1);
    memcpy(device->arch, found.arch, sizeof device->arch - 1);
    memcpy(device->attributes, own_attributes, sizeof own_attributes);
    for (size_t i = 0; i < COUNT(hip_attributes); i++)
        hip.DeviceGetAttribute(&device->attributes[hip_attributes[i][0]], hip_attributes[i][1], index);
    int capability = atoi(getenv("PTXLATE_CAPABILITY") ?: "0");
    device->attributes[MAJOR] = capability / 10;
    device->attributes[MINOR] = capability % 10;
    device->attributes[CLUSTERS] = device->attributes[TENSOR_MAPS] = capability >= 90;
    context_prepare(&device->primary, device)->primary = true;
    device->pool = pool_prepare(&device->default_pool, device);
    return OK;
}

Status devices_open(void) {
    int count = 0;
    if (hip.Init(0) || hip.GetDeviceCount(&count) || !count) return NO_DEVICE;
    devices = zeroed(count * sizeof *devices);
    for (int i = 0; i < count; i++) TRY(device_open(&devices[i], i));
    device_count = count;
    return OK;
}

Status find_device(Device **device, int index) {
    REQUIRE(0 <= index && index < device_count, INVALID_DEVICE);
    return PUT(Device *, device, &devices[index]);
}

Device *runtime_device(void) { return current() ? current()->device : &devices[thread.device]; }

// Makes it HIP's current device.
Status device_use(Device *device) {
    if (thread.hip_device != device->index + 1) TRY(hip.SetDevice(device->index));
    thread.hip_device = device->index + 1;
    return OK;
}

Status device_select(Device *device) {
    TRY(primary_start(device));
    thread.device = device->index;
    return context_replace(&device->primary);
}

Status device_prefer(const int *indices, int count) {
    REQUIRE(count >= 0 && (indices || !count), INVALID_VALUE);
    for (int i = 0; i < count; i++) TRY(find_device(&(Device *){0}, indices[i]));
    if (count && !current()) thread.device = indices[0];
    return OK;
}

Status device_attribute(int *value, int attribute, Device *device) {
    REQUIRE(0 < attribute && attribute < ATTRIBUTE_COUNT, INVALID_VALUE);
    return PUT(int, value, device->attributes[attribute]);
}

Status device_properties(char *properties, Device *device, int release) {
    HipProperties *start = memset(properties, 0, release == 12 ? 1032 : 1008);  // the two begin alike
    memcpy(properties, device->name, sizeof device->name);
    memcpy(properties + offsetof(HipProperties, uuid), &device->uuid, sizeof start->uuid);
    memcpy(properties + offsetof(HipProperties, memory), &device->memory, sizeof start->memory);
    size_t at = offsetof(HipProperties, others);
    for (size_t i = 0; i < COUNT(property_fields); i++) {
        int field = property_fields[i];
        if (field & (release == 12 ? ONLY_13 : ONLY_12)) continue;
        size_t size = field & WIDE ? sizeof(size_t) : sizeof(int);
        at = ROUND_UP(at, size);
        memcpy(properties + at, &device->attributes[field & ATTRIBUTE_BITS], sizeof(int));
        at += size;
    }
    return OK;
}

Status device_bus_id(char *id, int room, Device *device) {
    char text[32];
    const int *has = device->attributes;
    snprintf(text, sizeof text, "%04X:%02X:%02X.0", has[PCI_DOMAIN], has[PCI_BUS], has[PCI_DEVICE]);
    return put_text(id, room, text);
}

Status device_by_bus_id(int *index, const char *id) {
    unsigned domain, bus, slot;
    if (sscanf(id, "%x:%x:%x", &domain, &bus, &slot) != 3) {
        domain = 0;
        REQUIRE(sscanf(id, "%x:%x", &bus, &slot) == 2, INVALID_VALUE);
    }
    for (int i = 0; i < device_count; i++) {
        const unsigned *has = (unsigned *)devices[i].attributes;
        if (has[PCI_DOMAIN] == domain && has[PCI_BUS] == bus && has[PCI_DEVICE] == slot)
            return PUT(int, index, i);
    }
    return INVALID_DEVICE;
}

Status peer_attribute(int *value, int attribute, Device *device, Device *peer) {
    enum { ACCESS = 2, LAST = 5 };
    REQUIRE(device != peer, INVALID_DEVICE);
    REQUIRE(0 < attribute && attribute <= LAST, INVALID_VALUE);
    return attribute == ACCESS ? hip.DeviceCanAccessPeer(value, device->index, peer->index)
                               : PUT(int, value, 0);
}

Status peer_enable(Device *peer, unsigned flags) {
    REQUIRE(!flags, INVALID_VALUE);
    REQUIRE(peer != current()->device, NO_PEER_ACCESS);
    return hip.DeviceEnablePeerAccess(peer->index, 0);
}

Status peer_disable(Device *peer) {
    return peer == current()->device ? PEER_NOT_ENABLED : hip.DeviceDisablePeerAccess(peer->index);
}
