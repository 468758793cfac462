// HIP and hipBLAS for the emulator. A call goes to the function of its name in ptxlate/dropin/emulated. The
// build writes the stubs that only do that; here are those that also have work to do in this process.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../remote/remote.h"

#define EXPORT __attribute__((visibility("default")))
enum { OUT_OF_MEMORY = 2 };

const struct Server server = {"ptxlate.dropin.emulated.service", "the emulator", false};

// The emulator has no threads of ours, so each call says which device is current.
static _Thread_local int device;

int forward(const char *function, const uint64_t *words, size_t count, int file) {
    uint64_t all[count + 1];
    all[0] = device;
    for (size_t i = 0; i < count; i++) all[i + 1] = words[i];
    return remote_call(function, all, count + 1, file, NULL);
}

EXPORT int hipSetDevice(int index) {
    device = index;
    return 0;
}

// Memory that both processes map.
static int share(void **pointer, size_t bytes) {
    if (bytes / sysconf(_SC_PAGESIZE) > (size_t)sysconf(_SC_PHYS_PAGES)) return OUT_OF_MEMORY;
    int file = memfd_create("ptxlate", MFD_CLOEXEC);
    if (file < 0) return OUT_OF_MEMORY;
    void *address =
        ftruncate(file, bytes) ? MAP_FAILED : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    int status = address == MAP_FAILED ? OUT_OF_MEMORY : forward("share", WORDS(WORD(address), bytes), file);
    close(file);
    if (status) return munmap(address, bytes), status;
    madvise(*pointer = address, bytes, MADV_DONTFORK);  // as AMD's runtime does
    return 0;
}

EXPORT int hipHostMalloc(void **pointer, size_t bytes, unsigned) { return share(pointer, bytes); }

EXPORT int hipMallocManaged(void **pointer, size_t bytes, unsigned) { return share(pointer, bytes); }

EXPORT int hipFree(void *address) {
    size_t shared = 0;
    int status = forward("free", WORDS(WORD(address), WORD(&shared)), -1);
    if (shared) munmap(address, shared);
    return status;
}

EXPORT int hipHostFree(void *address) { return hipFree(address); }

static void *run_host_functions(void *) {
    struct {
        void (*function)(void *);
        void *data;
    } job = {0};
    while (!forward("next_host_function", WORDS(WORD(&job)), -1)) job.function(job.data);
    return NULL;
}

static void start_host_thread(void) {
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);  // the program's signals are for its own threads
    if (!pthread_create(&thread, NULL, run_host_functions, NULL)) pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

EXPORT int hipLaunchHostFunc(void *queue, void *function, void *data) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_host_thread);
    return forward("hipLaunchHostFunc", WORDS(WORD(queue), WORD(function), WORD(data)), -1);
}
