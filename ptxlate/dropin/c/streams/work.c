// Work goes either to HIP or, while its stream is captured, into a graph.
#include "../core/core.h"

typedef struct {
    HostCall call;
    Context *context;
    void *stream;  // as the program named it
    bool is_callback;
} HostJob;

static void run_host_job(void *data) {
    HostJob job = *(HostJob *)data;
    free(data);
    Status failure = output_show(job.context, false) ?: job.context->failure;
    if (failure) context_fail(job.context, failure);
    thread.in_host_function = true;
    if (job.is_callback)
        ((void (*)(void *, Status, void *))(void *)job.call.function)(job.stream, failure, job.call.data);
    else if (!failure) job.call.function(job.call.data);
    thread.in_host_function = false;
}

static Status queue_host_job(Stream *stream, HostJob *job) {
    Status status = hip.LaunchHostFunc(stream->queue, run_host_job, job);
    if (status) free(job);
    return status;
}

Status host_work(Work *work, const HostCall *call) {
    return call->function ? PUT(Work, work, (Work){HOST_WORK, .host = *call}) : INVALID_VALUE;
}

Status stream_add_callback(Stream *stream, void *handle, void *function, void *data) {
    return capture_forbid(stream)
               ?: queue_host_job(stream, NEW(HostJob, {function, data}, stream->context, handle, true));
}

Status word_work(Work *work, WordOperation word) {
    bool wide = word.operation == WAIT_64 || word.operation == WRITE_64;
    REQUIRE(WAIT_32 <= word.operation && word.operation <= WORD_BARRIER, INVALID_VALUE);
    if (word.operation == FLUSH_WRITES || word.operation == WORD_BARRIER)
        return PUT(Work, work, (Work){.type = EMPTY_WORK});
    REQUIRE(allocation_at(word.address).kind && (uintptr_t)word.address % (wide ? 8 : 4) == 0, INVALID_VALUE);
    return PUT(Work, work, (Work){WORD_WORK, .word = word});
}

Status word_batch(Stream *stream, unsigned count, const WordOperation *operations) {
    Work work;
    for (unsigned i = 0; i < count; i++) TRY(word_work(&work, operations[i]) ?: submit(stream, &work));
    return OK;
}

static Status word_perform(const WordOperation *word, void *queue) {
    unsigned comparison = word->flags & 3;  // HIP numbers them alike
    switch (word->operation) {
    case WAIT_32: return hip.StreamWaitValue32(queue, word->address, word->value, comparison, UINT32_MAX);
    case WAIT_64: return hip.StreamWaitValue64(queue, word->address, word->value, comparison, UINT64_MAX);
    case WRITE_32: return hip.StreamWriteValue32(queue, word->address, word->value, 0);
    default: return hip.StreamWriteValue64(queue, word->address, word->value, 0);
    }
}

Status perform(Stream *stream, const Work *work) {
    TRY(device_use(stream->context->device));
    switch (work->type) {
    case KERNEL_WORK: return launch_perform(&work->launch, stream);
    case COPY_WORK: return copy_perform(&work->copy, stream->queue);
    case FILL_WORK: return fill_perform(&work->fill, stream->queue);
    case HOST_WORK: return queue_host_job(stream, NEW(HostJob, work->host, .context = stream->context));
    case CHILD_WORK: return graph_perform(work->child, stream);
    case WAIT_WORK:
        return work->event->recorded ? hip.StreamWaitEvent(stream->queue, work->event->event, 0) : OK;
    case RECORD_WORK: return event_perform(work->event, stream);
    case ALLOCATE_WORK:
    case FREE_WORK: return graph_memory_perform(work->memory, work->type == ALLOCATE_WORK);
    case WORD_WORK: return word_perform(&work->word, stream->queue);
    case TASK_WORK: return work->task->perform(work->task, stream);
    default: return OK;
    }
}

Status submit(Stream *stream, const Work *work) {
    if (stream->capture) return capture_work(stream, work);
    if (work->type == COPY_WORK && work->copy.to_pageable) return complete(stream, work);
    return capture_forbid_implicit(stream) ?: perform(stream, work);
}

// For the calls that are not asynchronous. Even those do not wait for a copy within the device.
Status complete(Stream *stream, const Work *work) {
    TRY(capture_forbid(stream) ?: perform(stream, work));
    if (work->type == COPY_WORK && work->copy.on_device) return OK;
    return context_settle(stream->context, hip.StreamSynchronize(stream->queue));
}

// A copy between peers follows all work on every device.
Status complete_everywhere(Stream *stream, const Work *work) {
    TRY(capture_forbid(stream));
    for (int i = 0; i < device_count; i++) TRY(device_use(&devices[i]) ?: hip.DeviceSynchronize());
    return perform(stream, work) ?: context_settle(stream->context, hip.StreamSynchronize(stream->queue));
}

// A copy that owns all that it points to, for a graph's node.
Work work_keep(const Work *work) {
    Work kept = *work;
    if (work->type == KERNEL_WORK) launch_keep(&kept.launch);
    if (work->type == CHILD_WORK) (kept.child = graph_copy(work->child))->is_child = true;
    if (work->type == ALLOCATE_WORK || work->type == FREE_WORK) work->memory->references++;
    if (work->type == TASK_WORK) kept.task = memcpy(zeroed(work->task->size), work->task, work->task->size);
    return kept;
}

void work_drop(Work *work) {
    if (work->type == KERNEL_WORK) free(work->launch.arguments);
    if (work->type == CHILD_WORK) graph_free(work->child);
    if (work->type == ALLOCATE_WORK || work->type == FREE_WORK) graph_memory_release(work->memory);
    if (work->type == TASK_WORK) free((void *)work->task);
}
