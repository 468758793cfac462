// Stream capture. HIP never knows of one: captured work goes into a graph of ours.
#include "../core/core.h"

struct Capture {
    uint64_t id;
    Graph *graph;
    bool owns_graph, spoiled;
    int mode;
    const Thread *thread;
    Stream *origin;
    List streams;
};

static List captures;
static _Atomic size_t capture_count;  // so that other calls need no lock while there is none

static Status spoil(Capture *capture, Status status) {
    status = capture->spoiled && status == CAPTURE_UNSUPPORTED ? CAPTURE_INVALIDATED : status;
    capture->spoiled = true;
    return status;
}

static void follow(List *last, Node *const *nodes, size_t count) {
    for (size_t i = 0; i < count; i++) list_add_once(last, nodes[i]);
}

static void join(Stream *stream, Capture *capture) {
    list_add(&capture->streams, stream);
    stream->capture = capture;
}

Status capture_begin(Stream *stream, int mode, Graph *graph, Node **after, size_t count) {
    REQUIRE((unsigned)mode <= RELAXED_CAPTURE, INVALID_VALUE);
    REQUIRE(stream->queue, CAPTURE_UNSUPPORTED);
    HOLD(&books);
    REQUIRE(!stream->capture, ILLEGAL_STATE);
    if (graph) TRY(check_nodes(graph, after, count));
    Capture *capture =
        NEW(Capture, new_id(), graph ?: graph_new(), !graph, false, mode, &thread, .origin = stream);
    list_add(&captures, capture);
    capture_count++;
    join(stream, capture);
    follow(&stream->last, after, count);
    return OK;
}

static void finish(Capture *capture, bool failed) {
    EACH(Stream, stream, &capture->streams) {
        stream->capture = NULL;
        list_clear(&stream->last);
    }
    if (failed && capture->owns_graph) graph_free(capture->graph);
    list_remove(&captures, capture);
    capture_count--;
    list_clear(&capture->streams);
    free(capture);
}

// Whether the first stream has waited for the last work of each other one.
static bool is_joined(const Capture *capture) {
    bool *reached = graph_ancestors(capture->graph, &capture->origin->last), joined = true;
    EACH(Stream, stream, &capture->streams)
        EACH(Node, node, &stream->last) joined &= reached[node->index];
    free(reached);
    return joined;
}

Status capture_end(Stream *stream, Graph **graph) {
    HOLD(&books);
    Capture *capture = stream->capture;
    TRY(PUT_IF(Graph *, graph, NULL));
    REQUIRE(capture, ILLEGAL_STATE);
    REQUIRE(stream == capture->origin, spoil(capture, CAPTURE_UNMATCHED));
    Status status = capture->mode != RELAXED_CAPTURE && capture->thread != &thread ? CAPTURE_WRONG_THREAD
                    : capture->spoiled                                             ? CAPTURE_INVALIDATED
                    : !is_joined(capture) ? CAPTURE_UNJOINED
                                          : PUT_IF(Graph *, graph, capture->graph);
    finish(capture, status || !graph);
    return status;
}

// The stream is being destroyed.
void capture_abandon(Stream *stream) {
    HOLD(&books);
    Capture *capture = stream->capture;
    if (!capture) return;
    if (stream == capture->origin) return finish(capture, true);
    list_remove(&capture->streams, stream);
    stream->capture = NULL;
    list_clear(&stream->last);
}

static Status check_sound(Stream *stream) {
    return !stream->capture ? ILLEGAL_STATE : stream->capture->spoiled ? CAPTURE_INVALIDATED : OK;
}

static bool moves_nothing(const Work *work) {
    if (work->type == FILL_WORK) return !work->fill.width || !work->fill.rows;
    const Extent *extent = &work->copy.extent;
    return work->type == COPY_WORK && !(extent->width && extent->height && extent->depth);
}

Status capture_work(Stream *stream, const Work *work) {
    HOLD(&books);
    Node *node;
    TRY(check_sound(stream));
    if (moves_nothing(work)) return OK;
    TRY(node_add(&node, stream->capture->graph, (Node **)stream->last.items, stream->last.count, work));
    stream->last.count = 0;
    list_add(&stream->last, node);
    return OK;
}

Status capture_allocation(void **pointer, size_t bytes, Device *device, Stream *stream) {
    AllocationNode node = {.pool = {.type = 1, .location = {AT_DEVICE, device->index}}, .bytes = bytes};
    Work work;
    HOLD(&books);
    return check_sound(stream) ?: allocation_work(&work, &node) ?: capture_work(stream, &work) ?: PUT(void *, pointer, node.address);
}

Status capture_record(Stream *stream, Event *event) {
    HOLD(&books);
    TRY(check_sound(stream));
    event->capture = stream->capture->id;
    event->last.count = 0;
    follow(&event->last, (Node **)stream->last.items, stream->last.count);
    return OK;
}

// The capture in which the event was last recorded, unless that has ended.
static Capture *capture_of(const Event *event) {
    EACH(Capture, capture, &captures)
        if (capture->id == event->capture) return capture;
    return NULL;
}

// Either the stream is being captured or the event was.
Status capture_await(Stream *stream, Event *event) {
    HOLD(&books);
    Capture *ours = stream->capture, *theirs = capture_of(event);
    if (ours) TRY(check_sound(stream));
    if (!theirs && event->capture) return INVALID_VALUE;
    if (!theirs) return event->recorded ? spoil(ours, CAPTURE_ISOLATION) : OK;
    REQUIRE(!theirs->spoiled, CAPTURE_INVALIDATED);
    REQUIRE(stream->queue, spoil(theirs, CAPTURE_IMPLICIT));
    REQUIRE(!ours || ours == theirs, spoil(ours, spoil(theirs, CAPTURE_MERGE)));
    if (!ours) join(stream, theirs);
    follow(&stream->last, (Node **)event->last.items, event->last.count);
    return OK;
}

Status capture_depend(Stream *stream, Node **nodes, size_t count, unsigned flags) {
    enum { REPLACE = 1 };
    REQUIRE(flags <= REPLACE, INVALID_VALUE);
    HOLD(&books);
    TRY(check_sound(stream) ?: check_nodes(stream->capture->graph, nodes, count));
    List last = {0};  // the program may be passing the stream's own list
    if (flags != REPLACE) follow(&last, (Node **)stream->last.items, stream->last.count);
    follow(&last, nodes, count);
    list_clear(&stream->last);
    return PUT(List, &stream->last, last);
}

// A capture with a stream that keeps order with this one, if it is the legacy stream.
static Capture *entangled_with(const Stream *legacy) {
    if (legacy->queue) return NULL;
    EACH(Capture, capture, &captures)
        EACH(Stream, stream, &capture->streams)
            if (stream->context == legacy->context && !(stream->flags & NON_BLOCKING)) return capture;
    return NULL;
}

Status capture_describe(Stream *stream, int *state, uint64_t *id, Graph **graph, void ***last, void **edges,
                        size_t *count) {
    enum { NONE, ACTIVE, INVALIDATED };
    HOLD(&books);
    Capture *capture = stream->capture;
    REQUIRE(!entangled_with(stream), CAPTURE_IMPLICIT);
    *state = !capture ? NONE : capture->spoiled ? INVALIDATED : ACTIVE;
    if (*state != ACTIVE) return OK;
    return PUT_IF(uint64_t, id, capture->id) ?: PUT_IF(Graph *, graph, capture->graph) ?: PUT_IF(void **, last, stream->last.items)
           ?: PUT_IF(void *, edges, NULL) ?: PUT_IF(size_t, count, stream->last.count);
}

Status capture_exchange_mode(int *mode) {
    int old = thread.capture_mode;
    REQUIRE((unsigned)*mode <= RELAXED_CAPTURE, INVALID_VALUE);
    thread.capture_mode = *mode;
    return PUT(int, mode, old);
}

// What a capture forbids. Trying it spoils the capture.

// Using the legacy stream, which would have to wait for captured work.
Status capture_forbid_implicit(Stream *stream) {
    if (!capture_count) return OK;
    HOLD(&books);
    Capture *capture = entangled_with(stream);
    return capture ? spoil(capture, CAPTURE_IMPLICIT) : OK;
}

// Anything on this stream that cannot be captured.
Status capture_forbid(Stream *stream) {
    if (!capture_count) return OK;
    HOLD(&books);
    return stream->capture ? spoil(stream->capture, CAPTURE_UNSUPPORTED) : capture_forbid_implicit(stream);
}

// A launch that failed with `status`, and would be missing from the graph.
Status capture_miss(Stream *stream, Status status) {
    HOLD(&books);
    return stream->capture ? spoil(stream->capture, status) : status;
}

Status capture_forbid_waiting(Context *context) {
    if (!capture_count) return OK;
    HOLD(&books);
    Status status = OK;
    EACH(Capture, capture, &captures)
        if (capture->origin->context == context) capture->spoiled = true, status = CAPTURE_UNSUPPORTED;
    return status;
}

// Calls such as cudaMalloc, which take effect now though the program might expect them in the graph.
Status capture_forbid_unsafe(void) {
    if (!capture_count || thread.capture_mode == RELAXED_CAPTURE) return OK;
    HOLD(&books);
    Status status = OK;
    EACH(Capture, capture, &captures) {
        bool global = capture->mode == GLOBAL_CAPTURE && thread.capture_mode == GLOBAL_CAPTURE;
        if (capture->thread == &thread ? capture->mode != RELAXED_CAPTURE : global)
            capture->spoiled = true, status = CAPTURE_UNSUPPORTED;
    }
    return status;
}

// Asking whether an event has happened.
Status capture_forbid_event(Event *event) {
    if (!event->capture) return OK;
    HOLD(&books);
    Capture *capture = capture_of(event);
    return capture ? spoil(capture, CAPTURED_EVENT) : INVALID_VALUE;
}
