// The calls through which ROCr reaches the kernel driver. Every other call goes on to the C library.
#include "mock.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libdrm/amdgpu.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#define NEXT(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))
#define TOPOLOGY "/sys/devices/virtual/kfd/kfd/topology"
#define RENDER_NODE "/dev/dri/renderD"
enum { EXPORT_DMABUF = 0x24, RUNTIME_ENABLE };  // ioctls that older headers lack

// The driver and the render nodes are all one file, which holds the GPUs' memory, so that mmap just works.
static int open_device(void) { return fcntl(memory_file(), F_DUPFD_CLOEXEC, 3); }

static bool is_device(int fd) {
    struct stat given, ours;
    return !fstat(fd, &given) && !fstat(memory_file(), &ours) && given.st_dev == ours.st_dev &&
           given.st_ino == ours.st_ino;
}

int open(const char* path, int flags, ...) {
    if (!strcmp(path, "/dev/kfd") || !strncmp(path, RENDER_NODE, strlen(RENDER_NODE))) return open_device();
    va_list rest;
    va_start(rest, flags);
    const mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return NEXT(open)(path, flags, mode);
}

static const char* redirect(const char* path, char* buffer) {
    if (strncmp(path, TOPOLOGY, strlen(TOPOLOGY))) return path;
    snprintf(buffer, PATH_MAX, "%s%s", getenv("MOCK_TOPOLOGY"), path + strlen(TOPOLOGY));
    return buffer;
}

FILE* fopen(const char* path, const char* mode) { return NEXT(fopen)(redirect(path, (char[PATH_MAX]){}), mode); }
DIR* opendir(const char* path) { return NEXT(opendir)(redirect(path, (char[PATH_MAX]){})); }

static int list_apertures(struct kfd_ioctl_get_process_apertures_new_args* args) {
    struct kfd_process_device_apertures* list = (void*)args->kfd_process_device_apertures_ptr;
    args->num_of_nodes -= 1;  // it asks for all nodes, and the first is the CPU
    for (uint32_t gpu = 0; gpu < args->num_of_nodes; gpu++)
        list[gpu] = (struct kfd_process_device_apertures){
            .gpu_id = FIRST_GPU_ID + gpu,
            .lds_base = 1ull << 48,
            .lds_limit = 1ull << 48 | UINT32_MAX,
            .scratch_base = 2ull << 48,
            .scratch_limit = 2ull << 48 | UINT32_MAX,
            .gpuvm_base = 16 * PAGE,
            .gpuvm_limit = (1ull << 47) - 1,
        };
    return 0;
}

static int read_clocks(struct kfd_ioctl_get_clock_counters_args* args) {
    args->cpu_clock_counter = args->system_clock_counter = nanoseconds();
    args->gpu_clock_counter = args->cpu_clock_counter / 10;
    args->system_clock_freq = 1000000000;
    return 0;
}

static int answer(unsigned number, void* args) {
    uint32_t* words = args;
    switch (number) {
#define ON(name) case _IOC_NR(AMDKFD_IOC_##name)
        ON(GET_VERSION): return words[0] = 1, words[1] = 15, 0;  // the first with which ROCr has virtual memory
        ON(GET_PROCESS_APERTURES_NEW): return list_apertures(args);
        ON(GET_CLOCK_COUNTERS): return read_clocks(args);
        ON(ALLOC_MEMORY_OF_GPU): return allocate(args);
        ON(FREE_MEMORY_OF_GPU): return release(*(uint64_t*)args);
        ON(MAP_MEMORY_TO_GPU): return set_mapped(args, true);
        ON(UNMAP_MEMORY_FROM_GPU): return set_mapped(args, false);
        ON(AVAILABLE_MEMORY): return *(uint64_t*)args = free_vram(words[2]), 0;
        ON(CREATE_EVENT): return create_event(args);
        ON(DESTROY_EVENT): return destroy_event(words[0]);
        ON(SET_EVENT): return set_event(words[0], true);
        ON(RESET_EVENT): return set_event(words[0], false);
        ON(WAIT_EVENTS): return wait_for_events(args);
        ON(CREATE_QUEUE): return create_queue(args);
        ON(DESTROY_QUEUE): return destroy_queue(words[0]);
        ON(ALLOC_QUEUE_GWS): return make_cooperative(words[0]);
        ON(SET_XNACK_MODE): return (int32_t)words[0] > 0 ? EPERM : (words[0] = 0);
        case EXPORT_DMABUF: return words[3] = export_allocation(*(uint64_t*)args), 0;
        case RUNTIME_ENABLE:
        ON(ACQUIRE_VM):
        ON(SET_MEMORY_POLICY):
        ON(SET_SCRATCH_BACKING_VA):
        ON(SET_TRAP_HANDLER):
        ON(SET_CU_MASK):
        ON(UPDATE_QUEUE): return 0;
        default: return EINVAL;
    }
}

int ioctl(int fd, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void* args = va_arg(rest, void*);
    va_end(rest);
    if (_IOC_TYPE(request) != AMDKFD_IOCTL_BASE || !is_device(fd)) return NEXT(ioctl)(fd, request, args);
    const int error = answer(_IOC_NR(request), args);
    return error ? (errno = error, -1) : 0;
}

int drmOpenRender(int minor) { return (void)minor, open_device(); }

int amdgpu_device_initialize(int fd, uint32_t* major, uint32_t* minor, amdgpu_device_handle* device) {
    static char any;
    (void)fd, *major = 3, *minor = 57, *device = (void*)&any;
    return 0;
}

int amdgpu_device_deinitialize(amdgpu_device_handle device) { return (void)device, 0; }
int amdgpu_device_get_fd(amdgpu_device_handle device) { return (void)device, open_device(); }
const char* amdgpu_get_marketing_name(amdgpu_device_handle device) { return (void)device, "Mock GPU"; }

int amdgpu_query_gpu_info(amdgpu_device_handle device, struct amdgpu_gpu_info* info) {
    (void)device, *info = (struct amdgpu_gpu_info){.gpu_counter_freq = 100000};
    return 0;
}
