// The functions of a null HIP that must do more than return success.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MEMORY_OFFSET = 288, ARCH_OFFSET = 1160, PROCESSORS = 63, SHARED_BYTES = 74, THREADS = 57 };
static const size_t memory = 16ull << 30;

int hipGetDeviceCount(int *count) { return *count = 1, 0; }
int hipMemGetInfo(size_t *available, size_t *total) { return *available = *total = memory, 0; }
int hipMalloc(void **pointer, size_t bytes) { return *pointer = aligned_alloc(256, bytes), 0; }
int hipHostMalloc(void **pointer, size_t bytes) { return hipMalloc(pointer, bytes); }
int hipStreamCreateWithPriority(void **stream) { return *stream = malloc(1), 0; }

int hipGetDevicePropertiesR0600(char *properties) {
    memcpy(properties + MEMORY_OFFSET, &memory, sizeof memory);
    return strcpy(properties + ARCH_OFFSET, "gfx1100"), 0;
}

int hipDeviceGetAttribute(int *value, int which) {
    return *value = which == PROCESSORS ? 48 : which == SHARED_BYTES ? 65536 : which == THREADS ? 2048 : 0, 0;
}

#ifdef END_AT_LAUNCH
int hipModuleLaunchKernel(void) { _exit(42); }
#endif
