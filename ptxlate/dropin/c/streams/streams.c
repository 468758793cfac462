// Streams. CUDA's legacy stream is HIP's null stream, which keeps order with the others in the same way.
#include "../core/core.h"

// A thread's own default stream in one start of a context, which destroys the stream when it stops.
typedef struct Own {
    Context *context;
    uint64_t started;
    Stream *stream;
    struct Own *next;
} Own;

static pthread_key_t own_streams;

static void destroy_own(void *first) {
    for (Own *own = first, *next; own; own = next) {
        if (own->context->id == own->started) stream_destroy(own->stream);
        next = own->next;
        free(own);
    }
}

__attribute__((constructor)) static void make_key(void) { pthread_key_create(&own_streams, destroy_own); }

static Status find_own(Stream **stream) {
    Own *first = pthread_getspecific(own_streams);
    for (Own *own = first; own; own = own->next)
        if (own->started == current()->id) return PUT(Stream *, stream, own->stream);
    TRY(stream_create(stream, 0, 0));
    pthread_setspecific(own_streams, NEW(Own, current(), current()->id, *stream, first));
    return OK;
}

// Null is the legacy stream: the per-thread forms of the functions have replaced it by now.
Status find_stream(Stream **stream, void *handle) {
    if (WORD(handle) > WORD(THREAD_STREAM)) return handle_require(stream, handle, STREAM, INVALID_HANDLE);
    REQUIRE(current(), INVALID_CONTEXT);
    return handle == THREAD_STREAM ? find_own(stream) : PUT(Stream *, stream, &current()->legacy);
}

// CUDA's least priority is zero, which is HIP's ordinary one.
Status priority_range(int *least, int *greatest) {
    int range[2];
    TRY(hip.DeviceGetStreamPriorityRange(range, range + 1));
    return PUT_IF(int, least, 0) ?: PUT_IF(int, greatest, range[1]);
}

static Stream *take_spare(unsigned flags, int priority) {
    HOLD(&books);
    List *spare = &current()->spare_streams;
    EACH(Stream, stream, spare) {
        if (stream->flags != flags || stream->priority != priority || hip.StreamQuery(stream->queue))
            continue;
        list_cut(spare, stream_at);
        return stream;
    }
    return NULL;
}

Status stream_create(Stream **result, unsigned flags, int priority) {
    int greatest = 0;
    REQUIRE(flags <= NON_BLOCKING, INVALID_VALUE);
    if (priority < 0) TRY(priority_range(NULL, &greatest));
    priority = MOST(LEAST(priority, 0), greatest);
    Stream *stream = take_spare(flags, priority);
    if (!stream) {
        void *queue;
        TRY(hip.StreamCreateWithPriority(&queue, flags, priority));
        stream = NEW(Stream, current(), queue, flags, .priority = priority);
    }
    stream->id = new_id();
    stream->hints = (Hints){0};
    return PUT(Stream *, result, handle_add(STREAM, stream));
}

// CUDA does not wait for the stream's work, and HIP would. So HIP's stream stays, for the next one that is
// made.
Status stream_destroy(void *handle) {
    Stream *stream;
    HOLD(&books);
    TRY(handle_require(&stream, handle, STREAM, INVALID_HANDLE));
    capture_abandon(stream);
    handle_set(stream, STREAM, NULL);
    list_add(&stream->context->spare_streams, stream);
    return OK;
}

static void destroy_if_in(void *stream, void *context) {
    if (((Stream *)stream)->context == context) stream_destroy(stream);
}

static void free_resources(Stream *stream) {
    if (stream->blas) hip.blasDestroy(stream->blas);
    if (stream->workspace) hip.Free(stream->workspace);
    if (stream->queue) hip.StreamDestroy(stream->queue);
    stream->blas = stream->workspace = NULL;
}

// The context is idle, and the caller holds `books`.
void streams_drop(Context *context) {
    handles_visit(STREAM, destroy_if_in, context);
    EACH(Stream, stream, &context->spare_streams) {
        free_resources(stream);
        free(stream);
    }
    list_clear(&context->spare_streams);
    free_resources(&context->legacy);
}

// `ask` waits for the stream, or says whether it is idle.
Status stream_wait(Stream *stream, Status ask(void *)) {
    TRY(capture_forbid(stream) ?: capture_forbid_unsafe() ?: device_use(stream->context->device));
    return context_settle(stream->context, ask(stream->queue));
}

enum { WINDOW_HINT = 1, PRIORITY_HINT = 8 };

static Status find_hint(void **place, size_t *size, Hints *hints, int attribute) {
    // How to wait, where to put clusters, the priority, memory domains, and the split of the L1 cache.
    static const unsigned numbers =
        1 << 3 | 1 << 5 | 1 << PRIORITY_HINT | 1 << 9 | 1 << 10 | 1 << 14 | 1 << 16;
    REQUIRE(attribute == WINDOW_HINT || ((unsigned)attribute < 32 && numbers >> attribute & 1),
            INVALID_VALUE);
    *place = attribute == WINDOW_HINT ? (void *)hints->window : &hints->numbers[attribute];
    return PUT(size_t, size, attribute == WINDOW_HINT ? sizeof hints->window : sizeof(int));
}

Status hint_set(Hints *hints, int attribute, const void *value) {
    void *place;
    size_t size;
    return find_hint(&place, &size, hints, attribute) ?: (memcpy(place, value, size), OK);
}

Status hint_get(Hints *hints, int attribute, void *value) {
    void *place;
    size_t size;
    return find_hint(&place, &size, hints, attribute) ?: (memcpy(value, place, size), OK);
}

Status stream_attribute(Stream *stream, int attribute, void *value) {
    return attribute == PRIORITY_HINT ? PUT(int, value, stream->priority)
                                      : hint_get(&stream->hints, attribute, value);
}
