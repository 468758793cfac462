// Allocations, and which GPUs can reach them. The CPU can reach one only if ROCr maps it, as with a small BAR.
#include "mock.h"

#include <errno.h>
#include <fcntl.h>
#include <libdrm/amdgpu.h>
#include <libdrm/amdgpu_drm.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#define MOST_ALLOCATIONS 16384
#define FILE_BYTES (1ull << 44)  // sparse, and never reused
#define VRAM_BYTES (4ull << 30)  // as in topology.py

// gpu.py reads these.
struct allocation {
    uint64_t address, size;
    char* host;       // where the mock itself sees it
    uint64_t offset;  // in the file, or 0 for the program's own memory
    uint32_t flags, owner, gpus;  // a bit for each GPU that it is mapped to
};

static struct allocation allocations[MOST_ALLOCATIONS];
static int used;  // no later slot has ever been filled
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int file;

static void create_file(void) {
    if ((file = memfd_create("mock GPU", MFD_CLOEXEC)) < 0 || ftruncate(file, FILE_BYTES)) abort();
}

int memory_file(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_file);
    return file;
}

uint64_t reserve_in_file(uint64_t size) {
    static _Atomic uint64_t end = 1 << 16;
    return (end += (size + 0xFFFF) & ~0xFFFFull) - ((size + 0xFFFF) & ~0xFFFFull);
}

uint64_t free_vram(uint32_t gpu_id) {
    uint64_t left = VRAM_BYTES;
    pthread_mutex_lock(&lock);
    for (struct allocation* a = allocations; a < allocations + used; a++)
        if (a->owner == gpu_id && a->flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM) left -= a->size;
    pthread_mutex_unlock(&lock);
    return left;
}

// Returns the handle.
static uint64_t add(struct allocation new) {
    pthread_mutex_lock(&lock);
    int slot = 0;
    while (slot < used && allocations[slot].size) slot++;
    if (slot == MOST_ALLOCATIONS) abort();
    allocations[slot] = new;
    used += slot == used;
    pthread_mutex_unlock(&lock);
    return slot + 1;
}

int allocate(struct kfd_ioctl_alloc_memory_of_gpu_args* args) {
    struct allocation new = {args->va_addr, args->size, (char*)args->mmap_offset, 0, args->flags, args->gpu_id, 0};
    if (new.flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM && new.size > free_vram(new.owner)) return ENOMEM;
    if (!(new.flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR)) {
        args->mmap_offset = new.offset = reserve_in_file(new.size);
        new.host = mmap(NULL, new.size, PROT_READ | PROT_WRITE, MAP_SHARED, memory_file(), new.offset);
        if (new.host == MAP_FAILED) return ENOMEM;
    }
    args->handle = add(new);
    return 0;
}

int release(uint64_t handle) {
    pthread_mutex_lock(&lock);
    const struct allocation old = allocations[handle - 1];
    allocations[handle - 1] = (struct allocation){};
    pthread_mutex_unlock(&lock);
    if (old.offset) {
        munmap(old.host, old.size);
        fallocate(memory_file(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, old.offset, old.size);
    }
    return 0;
}

int set_mapped(struct kfd_ioctl_map_memory_to_gpu_args* args, bool mapped) {
    uint32_t* gpus = &allocations[args->handle - 1].gpus;
    pthread_mutex_lock(&lock);
    for (args->n_success = 0; args->n_success < args->n_devices; args->n_success++) {
        const uint32_t bit = 1u << (((uint32_t*)args->device_ids_array_ptr)[args->n_success] - FIRST_GPU_ID);
        *gpus = mapped ? *gpus | bit : *gpus & ~bit;
    }
    pthread_mutex_unlock(&lock);
    return 0;
}

void* host_address(uint64_t gpu_address) {
    void* found = NULL;
    pthread_mutex_lock(&lock);
    for (struct allocation* a = allocations; a < allocations + used; a++)
        if (gpu_address - a->address < a->size) found = a->host + (gpu_address - a->address);
    pthread_mutex_unlock(&lock);
    return found;
}

// Virtual memory. ROCr exports an allocation that has no address, and maps it through libdrm. Here the file,
// the buffer object and the GEM handle each only hold the allocation's handle.

int export_allocation(uint64_t handle) { return eventfd(handle, EFD_CLOEXEC); }

int amdgpu_bo_import(amdgpu_device_handle device, enum amdgpu_bo_handle_type type, uint32_t fd,
                     struct amdgpu_bo_import_result* result) {
    return (void)device, (void)type, eventfd_read(fd, (eventfd_t*)&result->buf_handle);
}

int amdgpu_bo_export(amdgpu_bo_handle buffer, enum amdgpu_bo_handle_type type, uint32_t* gem) {
    return (void)type, *gem = (uintptr_t)buffer, 0;
}

int amdgpu_bo_free(amdgpu_bo_handle buffer) { return (void)buffer, 0; }

int drmCommandWriteRead(int fd, unsigned long command, union drm_amdgpu_gem_mmap* args, unsigned long size) {
    if (command != DRM_AMDGPU_GEM_MMAP) return -EINVAL;
    return (void)fd, (void)size, args->out.addr_ptr = allocations[args->in.handle - 1].offset, 0;
}

// A mapping is a row that owns no memory, and that every GPU can reach.
int amdgpu_bo_va_op(amdgpu_bo_handle buffer, uint64_t offset, uint64_t size, uint64_t address, uint64_t access,
                    uint32_t operation) {
    if (operation == AMDGPU_VA_OP_MAP) {
        const uint32_t flags = access & AMDGPU_VM_PAGE_WRITEABLE ? KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE : 0;
        char* host = allocations[(uintptr_t)buffer - 1].host + offset;
        return add((struct allocation){address, size, host, .flags = flags, .gpus = access ? ~0u : 0}), 0;
    }
    for (int slot = 0; slot < used; slot++)
        if (allocations[slot].address == address && !allocations[slot].offset) return release(slot + 1);
    return -EINVAL;
}

// Copies the table, of at most MOST_ALLOCATIONS rows, and returns its length.
int mock_allocations(struct allocation* copy) {
    pthread_mutex_lock(&lock);
    const int count = used;
    memcpy(copy, allocations, count * sizeof *copy);
    pthread_mutex_unlock(&lock);
    return count;
}
