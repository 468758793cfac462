// The numbers and layouts that programs share with us, under our own names. Unless it says otherwise, a
// layout is that of both APIs and of CUDA 12 and 13. tests/dropin/test_layouts.py holds them to NVIDIA's
// headers.
#pragma once
#include <stddef.h>
#include <stdint.h>

enum {
    DRIVER_VERSION = 13000,
    RUNTIME_12_VERSION = 12090,
    RUNTIME_13_VERSION = 13000,
    BLAS_12_VERSION = 120901,
    BLAS_13_VERSION = 130101,
};

// The runtime, the driver and HIP agree on these. errors.c has what differs.
typedef int Status;
enum {
    OK = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    INVALID_CONFIGURATION = 9,
    INVALID_PITCH = 12,
    INVALID_SYMBOL = 13,
    INVALID_FORMAT = 20,
    INVALID_DIRECTION = 21,
    INVALID_FILTER = 26,
    INVALID_NORMALISING = 27,
    INSUFFICIENT_DRIVER = 35,
    MISSING_CONFIGURATION = 52,
    INVALID_KERNEL = 98,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    NO_PTX = 209,
    UNSUPPORTED_LIMIT = 215,
    NO_PEER_ACCESS = 217,
    INVALID_PTX = 218,
    UNSUPPORTED_AFFINITY = 224,
    FILE_NOT_FOUND = 301,
    OPERATING_SYSTEM = 304,
    INVALID_HANDLE = 400,
    ILLEGAL_STATE = 401,
    NOT_FOUND = 500,
    NOT_READY = 600,
    ILLEGAL_ADDRESS = 700,
    OUT_OF_RESOURCES = 701,
    PEER_ALREADY_ENABLED = 704,
    PEER_NOT_ENABLED = 705,
    CONTEXT_DESTROYED = 709,
    ASSERTION_FAILED = 710,
    ALREADY_REGISTERED = 712,
    NOT_REGISTERED = 713,
    MISALIGNED_ADDRESS = 716,
    LAUNCH_FAILED = 719,
    COOPERATIVE_TOO_LARGE = 720,
    NOT_PERMITTED = 800,
    NOT_SUPPORTED = 801,
    CAPTURE_UNSUPPORTED = 900,
    CAPTURE_INVALIDATED = 901,
    CAPTURE_MERGE = 902,
    CAPTURE_UNMATCHED = 903,
    CAPTURE_UNJOINED = 904,
    CAPTURE_ISOLATION = 905,
    CAPTURE_IMPLICIT = 906,
    CAPTURED_EVENT = 907,
    CAPTURE_WRONG_THREAD = 908,
    UPDATE_FAILED = 910,
    INVALID_CLUSTER = 912,
    UNKNOWN_ERROR = 999,
};

// The device attributes that code other than devices.c reads.
enum {
    SHARED_PER_BLOCK = 8,
    TEXTURE_ALIGNMENT = 14,
    PROCESSORS = 16,
    PCI_BUS = 33,
    PCI_DEVICE = 34,
    THREADS_PER_PROCESSOR = 39,
    PCI_DOMAIN = 50,
    TEXTURE_PITCH_ALIGNMENT = 51,
    TEXTURE_LINEAR_WIDTH = 69,
    MAJOR = 75,
    MINOR = 76,
    SHARED_PER_PROCESSOR = 81,
    SHARED_OPT_IN = 97,
    BLOCKS_PER_PROCESSOR = 106,
    CLUSTERS = 120,
    TENSOR_MAPS = 127,
    ATTRIBUTE_COUNT = 148,
};

#define LEGACY_STREAM ((void *)1)
#define THREAD_STREAM ((void *)2)
enum { WARP = 32, MOST_THREADS = 1024, MOST_SHARED = 227 << 10 };
enum { EXTRA_END, EXTRA_BUFFER, EXTRA_SIZE, HIP_EXTRA_END };
enum { COOPERATIVE_LAUNCH = 2, CLUSTER_LAUNCH = 4 };  // attributes
enum { SIGNED_KIND, UNSIGNED_KIND, FLOAT_KIND };
enum { LAYERED = 1, FOR_SURFACES = 2, CUBE_MAP = 4, FOR_GATHERING = 8 };
enum { MAP_HOST = 8, NON_BLOCKING = 1, LAZY_LOADING = 2 };
enum { HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, ANY_DIRECTION };
enum { GLOBAL_CAPTURE, THREAD_CAPTURE, RELAXED_CAPTURE };
enum { AT_DEVICE = 1, AT_HOST, AT_NUMA_NODE, AT_OWN_NUMA_NODE };
enum { WAIT_32 = 1, WRITE_32, FLUSH_WRITES, WAIT_64, WRITE_64, WORD_BARRIER };

typedef struct {
    unsigned x, y, z;
} Dim3;
typedef struct {
    size_t width, height, depth;
} Extent;
typedef struct {
    size_t x, y, z;
} Position;
typedef struct {
    char *address;
    size_t pitch, width, rows;
} Pitched;
typedef struct {
    int bits[4], kind;
} Format;
typedef struct {
    int type, id;
} Location;
typedef struct {
    Location location;
    unsigned flags;
} Access;
typedef struct {
    char bytes[16];
} Uuid;
typedef struct {
    void (*function)(void *);
    void *data;
} HostCall;

typedef struct {
    char *address;
    size_t pitch;
    unsigned value, element;
    size_t width, rows;  // the width is in elements
} Fill;

typedef struct {
    int operation;
    void *address;
    uint64_t value;
    unsigned flags;
    uint64_t unused[2];
} WordOperation;

typedef struct {
    int type, handle_types;
    Location location;
    void *security;
    size_t most_bytes;
    char unused[56];
} PoolProperties;

typedef struct {
    int type, handle_types;
    Location location;
    void *security;
    unsigned char flags[8];
} ChunkProperties;

typedef struct {
    PoolProperties pool;
    const Access *accesses;
    size_t access_count, bytes;
    void *address;
} AllocationNode;

typedef struct {
    void *function;
    Dim3 grid, block;
    unsigned shared;
    void **arguments, **extra;
    void *kernel, *context;  // only in the driver's second form
} KernelNode;

typedef struct {
    int id;
    _Alignas(8) union {
        int number;
        Dim3 cluster;
        void *event;
        char room[64];
    };
} LaunchAttribute;

typedef struct {
    Dim3 grid, block;
    size_t shared;  // the driver's has 32 bits, and then padding
    void *stream;
    const LaunchAttribute *attributes;
    unsigned attribute_count;
} LaunchConfiguration;

typedef struct {
    size_t shared, constant, local;
    int numbers[13];  // from the most threads on, in the order of kernel_describe
} KernelAttributes;

typedef struct {
    int type, device;
    void *on_device, *on_host;
} PointerAttributes;

typedef struct {
    void *array;
    Position position;
    Pitched pitched;
} RuntimePlace;

typedef struct {
    RuntimePlace from, to;
    Extent extent;
    int direction;
} RuntimeCopy;

typedef struct {
    RuntimePlace from;
    int from_device;
    RuntimePlace to;
    int to_device;
    Extent extent;
} RuntimePeerCopy;

enum { HOST_TYPE = 1, DEVICE_TYPE, ARRAY_TYPE, UNIFIED_TYPE };

typedef struct {
    size_t x, y;
    int type;
    char *host, *device;
    void *array;
    size_t pitch;
} DriverPlace2d;

typedef struct {
    DriverPlace2d from, to;
    size_t width, rows;
} DriverCopy2d;

typedef struct {
    Position position;
    size_t level;
    int type;
    char *host, *device;
    void *array, *context;
    size_t pitch, rows;
} DriverPlace;

typedef struct {
    DriverPlace from, to;
    Extent extent;
} DriverCopy;

typedef struct {
    size_t width, height;
    int format;
    unsigned channels;
} DriverArray2d;

typedef struct {
    Extent extent;
    int format;
    unsigned channels, flags;
} DriverArray;

typedef struct {
    int type;
    void *place;  // an array, or memory
    Format format;
    size_t width, height, pitch;  // linear memory has only a width, in bytes
} Resource;

typedef struct {
    int type;
    void *place;
    int format;
    unsigned channels;
    size_t width, height, pitch;
} DriverResource;

typedef struct {
    unsigned format;
    Extent extent;
    unsigned first_level, last_level, first_layer, last_layer;
} View;

typedef struct {
    unsigned address_modes[3], linear;
} Filtering;

typedef struct {
    uint32_t channels[4];
} Colour;

typedef struct {
    unsigned anisotropy, linear;
    float bias, first_level, last_level;
} Mipmapping;

typedef struct {
    Filtering filtering;
    unsigned normalised_values, srgb;
    Colour border;
    unsigned normalised_places;
    Mipmapping mipmapping;
    unsigned exact_mipmaps, seamless;
} Sampling;

typedef struct {
    Filtering filtering;
    unsigned flags;
    Mipmapping mipmapping;
    Colour border;
} DriverSampling;

typedef struct {
    int result;
    void *node, *from_node;
} UpdateReport;

typedef struct {
    uint64_t flags;
    void *stream, *failed_node;
    int result;
} Instantiation;
