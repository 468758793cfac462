// The events on which ROCr sleeps while it waits for a signal.
#include "mock.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>

static struct event {
    bool exists, signalled, resets;
    unsigned waiters, times_set;
} events[KFD_SIGNAL_EVENT_LIMIT];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

uint64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

int create_event(struct kfd_ioctl_create_event_args* args) {
    pthread_mutex_lock(&lock);
    uint32_t id = 1;
    while (id < KFD_SIGNAL_EVENT_LIMIT && events[id].exists) id++;
    if (id < KFD_SIGNAL_EVENT_LIMIT) events[id] = (struct event){.exists = true, .resets = args->auto_reset};
    pthread_mutex_unlock(&lock);
    args->event_id = args->event_slot_index = args->event_trigger_data = id;
    args->event_page_offset = PAGE;  // ROCr has its own page, and only asks that this be set
    return id < KFD_SIGNAL_EVENT_LIMIT ? 0 : ENOSPC;
}

int destroy_event(uint32_t id) {
    pthread_mutex_lock(&lock);
    events[id].exists = false;
    pthread_mutex_unlock(&lock);
    return 0;
}

int set_event(uint32_t id, bool signalled) {
    pthread_mutex_lock(&lock);
    events[id].signalled = signalled && !(events[id].resets && events[id].waiters);
    events[id].times_set += signalled;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    return 0;
}

// One more than the times that the waiter has seen the event set, or zero. Older headers lack the field.
static uint64_t* age_in(struct kfd_event_data* data) { return (uint64_t*)data; }

// As in the real driver, an event that resets itself wakes all who wait for it, or else the next to come.
int wait_for_events(struct kfd_ioctl_wait_events_args* args) {
    struct kfd_event_data* list = (void*)args->events_ptr;
    const uint32_t count = args->num_events;
    const uint64_t end = nanoseconds() + args->timeout * 1000000ull;
    const struct timespec deadline = {end / 1000000000, end % 1000000000};
    unsigned seen[count];
    pthread_mutex_lock(&lock);
    for (uint32_t i = 0; i < count; i++) {
        struct event* event = &events[list[i].event_id];
        seen[i] = *age_in(&list[i]) ? *age_in(&list[i]) - 1 : event->times_set - event->signalled;
        event->signalled &= !event->resets;
        event->waiters++;
    }
    bool done;
    do {
        uint32_t ready = 0;
        for (uint32_t i = 0; i < count; i++) ready += events[list[i].event_id].times_set != seen[i];
        done = ready >= (args->wait_for_all ? count : 1);
    } while (!done && !pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &deadline));
    for (uint32_t i = 0; i < count; i++) {
        events[list[i].event_id].waiters--;
        if (*age_in(&list[i])) *age_in(&list[i]) = events[list[i].event_id].times_set + 1;
    }
    pthread_mutex_unlock(&lock);
    args->wait_result = done ? KFD_IOC_WAIT_RESULT_COMPLETE : KFD_IOC_WAIT_RESULT_TIMEOUT;
    return 0;
}
