// The command processor: a thread for each queue serves its packets, and hands kernels to gpu.py.
#include "mock.h"

#include <dlfcn.h>
#include <errno.h>
#include <hsa/amd_hsa_kernel_code.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ext_amd.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MOST_QUEUES 256
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define WAVE32 (1 << 10)  // in a kernel descriptor's properties
// What the command processor tells ROCr through a queue's inactive signal.
enum { NEEDS_SCRATCH_64 = 1, SCRATCH_IS_FREE = 0x200, NEEDS_SCRATCH_32 = 0x400 };

static struct queue {
    _Atomic bool exists, ending, cooperative;
    int gpu;
    amd_queue_t* state;
    pthread_t thread;
} queues[MOST_QUEUES];

// Set by gpu.py. It runs a kernel and gives 0, or the code of the fault. `loads` counts new code objects.
uint32_t (*mock_run)(int gpu, const hsa_kernel_dispatch_packet_t* packet, bool cooperative, int loads);
static _Atomic int loads;

#define PYTHON(result, name, ...) ((result (*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, #name))

// In the program's own Python, if it has one.
static void start_python(void) {
    if (!PYTHON(int, Py_IsInitialized, void)) {
        if (!dlopen(getenv("MOCK_LIBPYTHON"), RTLD_NOW | RTLD_GLOBAL)) fprintf(stderr, "%s\n", dlerror()), abort();
        PYTHON(void, Py_InitializeEx, int)(0);
        PYTHON(void*, PyEval_SaveThread, void)();
    }
    const int state = PYTHON(int, PyGILState_Ensure, void)();
    if (PYTHON(int, PyRun_SimpleString, const char*)(getenv("MOCK_START"))) abort();
    PYTHON(void, PyGILState_Release, int)(state);
}

void mock_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_python);
}

// Sleeps a little longer each time. False once the queue is being destroyed.
static bool pause_for(struct queue* queue, unsigned* microseconds) {
    usleep(*microseconds = *microseconds < 2000 ? *microseconds + *microseconds / 4 + 10 : *microseconds);
    return !queue->ending;
}
#define AWAIT(queue, condition) for (unsigned delay = 0; !(condition) && pause_for(queue, &delay);)

static amd_signal_t* signal_of(hsa_signal_t signal) { return (amd_signal_t*)signal.handle; }

static void tell_runtime(struct queue* queue, uint32_t code) {
    amd_signal_t* signal = signal_of(queue->state->queue_inactive_signal);
    STORE(signal->value, code);
    if (signal->event_mailbox_ptr) set_event(signal->event_id, true);
    AWAIT(queue, !LOAD(signal->value));  // after a fault, for ever
}

static void dispatch(struct queue* queue, const hsa_kernel_dispatch_packet_t* packet) {
    const uint16_t* descriptor = host_address(packet->kernel_object);
    const bool wave32 = descriptor && descriptor[offsetof(amd_kernel_code_t, kernel_code_properties) / 2] & WAVE32;
    if (packet->private_segment_size > queue->state->scratch_wave64_lane_byte_size << wave32)
        tell_runtime(queue, NEEDS_SCRATCH_64 | (wave32 ? NEEDS_SCRATCH_32 : 0));
    mock_start();
    if (!PYTHON(int, Py_IsInitialized, void)()) return;  // the program's Python has ended, with work in flight
    const uint32_t fault = mock_run(queue->gpu, packet, queue->cooperative, loads);
    if (fault) tell_runtime(queue, fault);
    if (queue->state->queue_properties & AMD_QUEUE_PROPERTIES_USE_SCRATCH_ONCE) tell_runtime(queue, SCRATCH_IS_FREE);
}

static bool may_pass(const hsa_barrier_and_packet_t* packet, bool all) {
    for (int i = 0; i < 5; i++)
        if (packet->dep_signal[i].handle && !LOAD(signal_of(packet->dep_signal[i])->value) != all) return !all;
    return all;
}

static bool has_value(const hsa_amd_barrier_value_packet_t* packet) {
    if (!packet->signal.handle) return true;
    const int64_t value = LOAD(signal_of(packet->signal)->value) & packet->mask;
    switch (packet->cond) {
        case HSA_SIGNAL_CONDITION_EQ: return value == packet->value;
        case HSA_SIGNAL_CONDITION_NE: return value != packet->value;
        case HSA_SIGNAL_CONDITION_LT: return value < packet->value;
        default: return value >= packet->value;
    }
}

static void execute(struct queue* queue, void* packet, int type) {
    if (type == HSA_PACKET_TYPE_KERNEL_DISPATCH) {
        dispatch(queue, packet);
    } else if (type != HSA_PACKET_TYPE_VENDOR_SPECIFIC) {
        AWAIT(queue, may_pass(packet, type == HSA_PACKET_TYPE_BARRIER_AND));
    } else if (((hsa_amd_vendor_packet_header_t*)packet)->AmdFormat == HSA_AMD_PACKET_TYPE_BARRIER_VALUE) {
        AWAIT(queue, has_value(packet));
    } else {
        loads++;  // ROCr sends raw commands only to empty the instruction caches
    }
}

static void* serve(void* given) {
    struct queue* queue = given;
    hsa_kernel_dispatch_packet_t* ring = queue->state->hsa_queue.base_address;
    for (uint64_t index = 0;; index++) {
        hsa_kernel_dispatch_packet_t* packet = &ring[index % queue->state->hsa_queue.size];
        AWAIT(queue, (LOAD(packet->header) & 0xFF) != HSA_PACKET_TYPE_INVALID);
        const uint64_t start = nanoseconds();
        if (!queue->ending) execute(queue, packet, packet->header & 0xFF);
        if (queue->ending) return NULL;
        amd_signal_t* done = signal_of(packet->completion_signal);
        STORE(packet->header, HSA_PACKET_TYPE_INVALID);
        STORE(queue->state->read_dispatch_id, index + 1);
        if (done) {
            const uint32_t event = done->event_mailbox_ptr ? done->event_id : 0;
            done->start_ts = start / 10, done->end_ts = nanoseconds() / 10;
            __atomic_fetch_sub(&done->value, 1, __ATOMIC_ACQ_REL);
            if (event) set_event(event, true);
        }
    }
}

int create_queue(struct kfd_ioctl_create_queue_args* args) {
    if (args->queue_type != KFD_IOC_QUEUE_TYPE_COMPUTE_AQL) return EINVAL;  // so ROCr copies with kernels
    uint32_t id = 0;
    while (id < MOST_QUEUES && __atomic_exchange_n(&queues[id].exists, true, __ATOMIC_ACQ_REL)) id++;
    if (id == MOST_QUEUES) return ENOMEM;
    struct queue* queue = &queues[id];
    queue->ending = queue->cooperative = false;
    queue->gpu = args->gpu_id - FIRST_GPU_ID;
    queue->state = (amd_queue_t*)(args->read_pointer_address - offsetof(amd_queue_t, read_dispatch_id));
    args->queue_id = id;
    args->doorbell_offset = reserve_in_file(2 * PAGE) + 8 * id;  // the thread watches the ring instead
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int error = pthread_create(&queue->thread, NULL, serve, queue);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

int destroy_queue(uint32_t id) {
    queues[id].ending = true;
    pthread_join(queues[id].thread, NULL);
    queues[id].exists = false;
    return 0;
}

int make_cooperative(uint32_t id) {
    queues[id].cooperative = true;
    return 0;
}
