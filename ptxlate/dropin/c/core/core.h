// What the parts of the library share. The build collects the prototypes of all functions that are not
// static into declared.h, with `hip`, the table of HIP's functions.
#pragma once
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../remote/remote.h"
#include "abi.h"

#define TRY(...)                         \
    do {                                 \
        Status failure_ = (__VA_ARGS__); \
        if (failure_) return failure_;   \
    } while (0)
#define REQUIRE(condition, status) TRY((condition) ? OK : (status))
#define PUT(type, pointer, ...) (*(type *)(pointer) = (__VA_ARGS__), OK)
#define PUT_IF(type, pointer, ...) ((pointer) ? PUT(type, pointer, __VA_ARGS__) : OK)
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define NEW(type, ...) ((type *)memcpy(zeroed(sizeof(type)), &(type){__VA_ARGS__}, sizeof(type)))
#define COPY_OF(object) memcpy(zeroed(sizeof(object)), &(object), sizeof(object))
#define LEAST(a, b) ((a) < (b) ? (a) : (b))
#define MOST(a, b) ((a) > (b) ? (a) : (b))
#define ROUND_UP(n, unit) (((n) + (unit) - 1) / (unit) * (unit))

// Holds a mutex to the end of the block.
#define HOLD(mutex) \
    __attribute__((cleanup(let_go), unused)) pthread_mutex_t *held_ = (pthread_mutex_lock(mutex), mutex)
static inline void let_go(pthread_mutex_t **held) { pthread_mutex_unlock(*held); }
// Guards all bookkeeping that has no lock of its own. It is recursive, and not held to wait for the device.
extern pthread_mutex_t books;

typedef struct {
    void **items;
    size_t count, room;
} List;
#define EACH(type, item, list)                                         \
    for (size_t item##_at = 0; item##_at < (list)->count; item##_at++) \
        for (type *item = (list)->items[item##_at]; item; item = NULL)

typedef enum { DRIVER_API, RUNTIME_API, BLAS_API } Api;
typedef enum { NEEDS_FREE, NEEDS_INIT, NEEDS_OWNER, NEEDS_CONTEXT } Need;

// What a handle that a program passes may stand for.
typedef enum {
    ARRAY,
    BLAS,
    CHUNK,
    CONTEXT,
    EVENT,
    EXECUTABLE,
    GRAPH,
    KERNEL,
    LINK,
    MODULE,
    NODE,
    OBJECT,
    POOL,
    STREAM,
    SYMBOL,
    TEXTURE
} Kind;

typedef struct Context Context;
typedef struct Device Device;
typedef struct Graph Graph;
typedef struct Capture Capture;
typedef struct Kernel Kernel;

// Attributes of a stream or a node that can change only its speed. They are kept to be read back.
typedef struct {
    char window[32];
    int numbers[17];
} Hints;

typedef struct {
    Context *context;
    void *queue;  // HIP's stream
    unsigned flags;
    int priority;
    uint64_t id;
    Hints hints;
    Capture *_Atomic capture;
    List last;  // the nodes that the next captured one follows
    // hipBLAS's handle has a workspace, which streams cannot share. A graph may run on any stream.
    void *blas;
    pthread_mutex_t using_blas;
    void *workspace;  // of grid.sync()
} Stream;

typedef struct {
    Context *context;
    void *event;  // HIP's
    unsigned flags;
    _Atomic bool recorded;
    _Atomic uint64_t capture;  // the id of the one in which it was last recorded, or zero
    List last;                 // what it stands for there
} Event;

// What kernels print: see ptxlate/runtime/output.py.
typedef struct {
    char *_Atomic records;
    void *counter;
    size_t shown;  // bytes of records
    pthread_mutex_t showing;
    pthread_rwlock_t rewinding;  // read-locked to launch a kernel that prints
    _Atomic unsigned *_Atomic trapped;
} Output;

struct Context {
    Device *device;
    _Atomic uint64_t id;  // new at each start, and zero while it is stopped
    _Atomic Status failure;
    bool primary, used_by_runtime;
    int retained;
    _Atomic int cache_choice;
    unsigned flags;
    size_t limits[7];
    Stream legacy;
    List spare_streams;
    void *own_queue;  // for our own copies, which must not wait for the program's work
    void *_Atomic overflow_pool, *_Atomic heap;
    Output output;
};

typedef struct {
    Device *device;
    size_t most_bytes;
    uint64_t attributes[9];  // by CUDA's numbers
    uint64_t peers;          // one bit for each other device that was given access
    List spare;
    bool destroyed;
} Pool;

struct Device {
    int index;
    char name[256], arch[256];
    Uuid uuid;
    size_t memory, graph_bytes[2];  // now, and at most
    int attributes[ATTRIBUTE_COUNT];
    Context primary;
    Pool default_pool, *_Atomic pool;
};
extern Device *devices;
extern int device_count;

typedef struct {
    Dim3 grid, block;
    size_t shared;
    void *stream;
} Configuration;

// It has no destructor, so a thread's own destructors may go on using it.
typedef struct {
    Context *contexts[64];
    int depth;
    int device;      // the runtime's choice while there is no context
    int hip_device;  // the index of HIP's current device, plus one
    Status last_error;
    int capture_mode;
    bool in_host_function;
    Configuration configurations[16];
    int configuration_count;
} Thread;
extern _Thread_local Thread thread;
static inline Context *current(void) { return thread.depth ? thread.contexts[thread.depth - 1] : NULL; }

// Memory

typedef enum {
    NO_MEMORY,  // the host's own, or not ours
    DEVICE_MEMORY,
    PINNED_MEMORY,
    REGISTERED_MEMORY,
    MANAGED_MEMORY,
    POOL_MEMORY,
    GRAPH_MEMORY,
    MAPPED_MEMORY,
} MemoryKind;

typedef struct {
    char *address;
    size_t size;
    MemoryKind kind;
    unsigned flags;
    Context *context;  // null if it outlives contexts
    Device *device;
    bool ours;  // a variable's or an array's, which the program cannot free
    bool synchronous;
    char *on_device;
    uint64_t id;
    void *detail;  // by kind: the advice, the pool's block, the graph's memory or the mapping
} Allocation;

typedef struct {
    void *chunk;  // HIP's
    size_t size;
    ChunkProperties properties;
    int references;  // the program's, and its mappings
} Chunk;

// helper/requests.py reads it too.
typedef struct {
    char *address;
    size_t pitch, element;
    Extent extent;  // as it was asked for: a dimension that it lacks is zero
    Format format;
    unsigned flags;
    Context *context;
} Array;
enum { MOST_WIDTH = 1 << 17, MOST_HEIGHT = 1 << 16, MOST_DEPTH = 1 << 15, CUBE_FACES = 6 };

// Or a surface.
typedef struct {
    Context *context;
    void *descriptor;
    Resource resource;
    Sampling sampling;
    int kind;  // of its channels
} Texture;

typedef struct {
    AllocationNode parameters;
    Device *device;
    int references;  // nodes, and one while it is live
    bool live;
} GraphMemory;

// Modules and kernels

typedef struct {
    uint64_t id;
    const void *image;  // in the program, or our own copy
    bool registered;    // by nvcc's generated code
    _Atomic bool retired;
    List kernels, symbols;
    pthread_mutex_t placing;
    List variables;
} Module;

typedef struct {
    Module *module;
    const char *name;
    void **slot;  // of a managed variable: where the host's code finds its address
} Symbol;

typedef struct {
    unsigned count;
    const int *keys;
    void **values;
} JitOptions;

typedef struct {
    Blob image;
    JitOptions options;
} Link;

enum { CLUSTER_SHARED_UNIT = 1024 };  // each block's part of a cluster's shared memory starts at a multiple

// What a build is for. Zeros stand for any block, and for the kernel's own cluster.
typedef struct {
    Dim3 block, cluster;
    uint32_t big_shared, split;
} Variant;

// How to launch one build of a kernel, as helper/replies.py writes it. The code object follows.
typedef struct {
    uint32_t code_offset, most_threads;
    Dim3 required_block;  // or zeros
    Dim3 cluster;
    uint32_t spread, ptx_target, constant_bytes;
    uint32_t declared_shared_bytes, shared_bytes;     // static: the program's, and with our own state
    uint32_t overflow_slot_bytes, most_shared_bytes;  // zeros unless shared memory overflows
    uint32_t count, argument_bytes;                   // of the kernel's own parameters,
    uint32_t full_count, full_bytes;                  // and with the hidden ones
    struct {
        uint32_t offset, size, kind;
    } parameters[];
} Recipe;

typedef struct Build {
    Kernel *kernel;
    uint64_t context;  // its id
    Variant variant;
    void *module, *function;
    Recipe *recipe;
    Output *output;  // if it prints
    struct Build *next;
} Build;

struct Kernel {
    Module *module;
    const char *name;
    const void *stub;  // the host's function, if it was registered
    Build *_Atomic builds;
    pthread_mutex_t building;
    Status failure;
    _Atomic int most_shared;  // the dynamic shared memory that it may have, plus one; zero until it is set
    _Atomic int carve_out;    // plus one
    _Atomic unsigned cluster[3], large_clusters;  // as the program has set them
};

// Work: all that can go on a stream or in a graph

typedef struct {
    Dim3 grid, block;
    size_t shared;
    bool cooperative;
    Dim3 cluster;  // or zeros
} Shape;

typedef struct {
    Build *build;
    Context *context;
    Shape shape;
    void **arguments;    // a pointer to each,
    const char *buffer;  // or else all of them as the kernel takes them
} Launch;

typedef struct {
    char *address;
    Array *array;
    Position position;  // x is in bytes
    size_t pitch, rows;
} Place;

typedef struct {
    Place to, from;
    Extent extent;  // the width is in bytes
    int direction;
    bool to_pageable, from_pageable, on_device, in_pieces;
} Copy;

// Work that is no concern of the streams and the graphs, such as a BLAS call. `size` bytes of it are kept.
typedef struct Task {
    size_t size;
    Status (*perform)(const struct Task *, Stream *);
} Task;

// By CUDA's numbers for nodes.
typedef enum {
    KERNEL_WORK,
    COPY_WORK,
    FILL_WORK,
    HOST_WORK,
    CHILD_WORK,
    EMPTY_WORK,
    WAIT_WORK,
    RECORD_WORK,
    ALLOCATE_WORK = 10,
    FREE_WORK,
    WORD_WORK,
    TASK_WORK = 100
} WorkType;

typedef struct {
    WorkType type;
    union {
        Launch launch;
        Copy copy;
        Fill fill;
        HostCall host;
        Graph *child;
        Event *event;
        GraphMemory *memory;
        WordOperation word;
        const Task *task;
    };
} Work;
typedef Status Submit(Stream *, const Work *);

// Graphs

typedef struct {
    Graph *graph;
    size_t index;           // in the graph's list
    uint64_t id, original;  // of the node that it was copied from
    Work work;
    List before;
    Hints hints;
    bool disabled;
} Node;

struct Graph {
    List nodes, objects;
    List order;  // in an executable graph: the nodes, each after those that it depends on
    bool is_child;
    void *instance;  // the last executable that was made of it, which may be gone
};

typedef struct {
    Graph *graph;
    const Graph *source;  // only to be compared
    uint64_t flags;
    pthread_mutex_t launching;
    void *finished;  // HIP's event, after the last launch
    uint64_t last_stream;
} Executable;

typedef struct {
    HostCall destroy;
    size_t references;
} Object;

// The driver's functions, for cuGetProcAddress.
typedef struct {
    const char *name;  // without its `_v2`
    int form, since;
    void *function, *per_thread;
} EntryPoint;
extern const EntryPoint entry_points[];

extern bool tracing;

#include "../blas/blas.h"
#include "declared.h"
