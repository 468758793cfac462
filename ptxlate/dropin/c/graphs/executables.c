// Executable graphs. A launch puts the nodes on the stream one after another.
#include "../core/core.h"

enum { FREE_ON_LAUNCH = 1, UPLOAD = 2, FROM_DEVICE = 4, USE_PRIORITIES = 8 };
enum { UPDATED, TOPOLOGY_CHANGED = 2, TYPE_CHANGED, PARAMETERS_CHANGED = 5 };

static Status sorted_copy(Graph **copy, const Graph *graph) {
    Status status = graph_sort(*copy = graph_copy(graph));
    if (status) graph_free(*copy);
    return status;
}

Status executable_create(Executable **result, Graph *graph, uint64_t flags) {
    enum { UNTIMED = 2 };
    Graph *copy;
    REQUIRE(flags < 2 * USE_PRIORITIES, INVALID_VALUE);
    REQUIRE(!(flags & FROM_DEVICE), lacking("launching a graph from the device"));
    Executable *other = handle_find(graph->instance, EXECUTABLE);  // two would share the graph's memory
    REQUIRE(!other || other->source != graph || !graph_has_memory(graph), NOT_SUPPORTED);
    TRY(sorted_copy(&copy, graph));
    Executable *executable = *result = graph->instance =
        handle_add(EXECUTABLE, NEW(Executable, copy, graph, .flags = flags & ~UPLOAD));
    pthread_mutex_init(&executable->launching, NULL);
    return hip.EventCreateWithFlags(&executable->finished, UNTIMED);
}

Status executable_create_reporting(Executable **result, Graph *graph, Instantiation *report) {
    Status status = executable_create(result, graph, report->flags);
    report->failed_node = NULL;
    report->result = status != OK;
    return status;
}

// The program's objects must outlive the work that is under way.
static void retire(Executable *executable, Graph *graph) {
    if (graph->objects.count && executable->last_stream) hip.EventSynchronize(executable->finished);
    graph_free(graph);
}

Status executable_destroy(Executable *executable) {
    handle_set(executable, EXECUTABLE, NULL);
    retire(executable, executable->graph);
    hip.EventDestroy(executable->finished);
    pthread_mutex_destroy(&executable->launching);
    free(executable);
    return OK;
}

Status graph_perform(const Graph *graph, Stream *stream) {
    EACH(Node, node, &graph->order) {
        const Work *work = &node->work;
        if (node->disabled) continue;
        // HIP may read the host's own memory at once, but an earlier node may be what writes it.
        if (work->type == COPY_WORK && work->copy.from_pageable && node->before.count)
            TRY(hip.StreamSynchronize(stream->queue));
        if (work->type == WAIT_WORK || work->type == RECORD_WORK)
            REQUIRE(handle_find(work->event, EVENT), INVALID_HANDLE);
        TRY(perform(stream, work));
    }
    return OK;
}

Status executable_launch(Executable *executable, Stream *stream) {
    TRY(capture_forbid(stream) ?: device_use(stream->context->device));
    HOLD(&executable->launching);
    REQUIRE(executable->flags & FREE_ON_LAUNCH || !graph_memory_is_live(executable->graph), INVALID_VALUE);
    // Launches of one graph never overlap.
    if (executable->last_stream && executable->last_stream != stream->id)
        TRY(hip.StreamWaitEvent(stream->queue, executable->finished, 0));
    TRY(graph_perform(executable->graph, stream) ?: hip.EventRecord(executable->finished, stream->queue));
    return PUT(uint64_t, &executable->last_stream, stream->id);
}

// Whether CUDA lets one replace the other in an executable graph.
static int compare_work(const Work *old, const Work *new) {
    if (old->type != new->type) return TYPE_CHANGED;
    if (old->type == FILL_WORK && (old->fill.rows > 1 || new->fill.rows > 1))
        if (old->fill.rows != new->fill.rows || old->fill.width != new->fill.width) return PARAMETERS_CHANGED;
    if (old->type != COPY_WORK) return UPDATED;
    const Copy *a = &old->copy, *b = &new->copy;
    return a->to_pageable == b->to_pageable && a->from_pageable == b->from_pageable ? UPDATED
                                                                                    : PARAMETERS_CHANGED;
}

// Nodes are paired in their order of creation.
static UpdateReport compare(const Graph *old, const Graph *new) {
    if (old->nodes.count != new->nodes.count) return (UpdateReport){.result = TOPOLOGY_CHANGED};
    EACH(Node, node, &new->nodes) {
        const Node *was = old->nodes.items[node_at];
        if (was->before.count != node->before.count) return (UpdateReport){TOPOLOGY_CHANGED, node, NULL};
        EACH(Node, before, &node->before)
            if (before->index != ((Node *)was->before.items[before_at])->index)
                return (UpdateReport){TOPOLOGY_CHANGED, node, before};
        int result = compare_work(&was->work, &node->work);
        if (!result && node->work.type == CHILD_WORK)
            result = compare(was->work.child, node->work.child).result;
        if (result) return (UpdateReport){result, node, NULL};
    }
    return (UpdateReport){.result = UPDATED};
}

Status executable_update(Executable *executable, Graph *graph, UpdateReport *report) {
    HOLD(&executable->launching);
    Graph *old = executable->graph, *copy;
    REQUIRE(!(*report = compare(old, graph)).result, UPDATE_FAILED);
    TRY(sorted_copy(&copy, graph));
    EACH(Node, node, &copy->nodes) {  // the program goes on naming the first graph's nodes
        node->original = ((Node *)old->nodes.items[node_at])->original;
        node->disabled = ((Node *)old->nodes.items[node_at])->disabled;
    }
    executable->graph = copy;
    retire(executable, old);
    return OK;
}

Status executable_update_briefly(Executable *executable, Graph *graph, Node **node, int *result) {
    UpdateReport report;
    Status status = executable_update(executable, graph, &report);
    return PUT_IF(Node *, node, report.node) ?: PUT_IF(int, result, report.result) ?: status;
}

Status executable_set(Executable *executable, Node *original, const Work *work) {
    HOLD(&executable->launching);
    Node *node;
    TRY(node_in_clone(&node, original, executable->graph));
    REQUIRE(!compare_work(&node->work, work), INVALID_VALUE);
    if (work->type != CHILD_WORK) return node_set(node, work);
    REQUIRE(!compare(node->work.child, work->child).result, INVALID_VALUE);
    return node_set(node, work) ?: graph_sort(node->work.child);
}

Status executable_switch(Executable *executable, Node *original, unsigned *enabled, bool set) {
    HOLD(&executable->launching);
    Node *node;
    TRY(node_in_clone(&node, original, executable->graph));
    REQUIRE(node->work.type <= FILL_WORK || node->work.type == TASK_WORK, INVALID_VALUE);
    return set ? PUT(bool, &node->disabled, !*enabled) : PUT(unsigned, enabled, !node->disabled);
}
