// What the parts of the mock share. Each ioctl's function returns 0 or an errno.
#pragma once
#define _GNU_SOURCE
#include <linux/kfd_ioctl.h>
#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

#define FIRST_GPU_ID 1000  // as in topology.py
#define PAGE 4096

// memory.c
int memory_file(void);
uint64_t reserve_in_file(uint64_t size);
int allocate(struct kfd_ioctl_alloc_memory_of_gpu_args* args);
int release(uint64_t handle);
int set_mapped(struct kfd_ioctl_map_memory_to_gpu_args* args, bool mapped);
uint64_t free_vram(uint32_t gpu_id);
void* host_address(uint64_t gpu_address);
int export_allocation(uint64_t handle);

// events.c
int create_event(struct kfd_ioctl_create_event_args* args);
int destroy_event(uint32_t id);
int set_event(uint32_t id, bool signalled);
int wait_for_events(struct kfd_ioctl_wait_events_args* args);
uint64_t nanoseconds(void);

// queues.c
int create_queue(struct kfd_ioctl_create_queue_args* args);
int destroy_queue(uint32_t id);
int make_cooperative(uint32_t id);

#pragma GCC visibility pop
