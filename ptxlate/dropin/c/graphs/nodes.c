// A graph's nodes, each with its own copy of some work.
#include "../core/core.h"

Node *node_new(Graph *graph, const Work *work) {
    HOLD(&books);
    Node *node = NEW(Node, graph, graph->nodes.count, new_id(), .work = work_keep(work));
    list_add(&graph->nodes, node);
    return handle_add(NODE, node);
}

void node_free(Node *node) {
    handle_set(node, NODE, NULL);
    work_drop(&node->work);
    list_clear(&node->before);
    free(node);
}

Status node_add(Node **result, Graph *graph, Node **after, size_t count, const Work *work) {
    List before = {0};
    TRY(check_nodes(graph, after, count));
    for (size_t i = 0; i < count; i++)
        if (!list_add_once(&before, after[i])) return list_clear(&before), INVALID_VALUE;
    (*result = node_new(graph, work))->before = before;
    return OK;
}

Status node_destroy(Node *node) {
    Graph *graph = node->graph;
    REQUIRE(!graph_has_memory(graph), NOT_SUPPORTED);
    list_cut(&graph->nodes, node->index);
    EACH(Node, other, &graph->nodes) {
        list_remove(&other->before, node);
        other->index = other_at;
    }
    node_free(node);
    return OK;
}

Status node_is(const Node *node, WorkType type) { return node->work.type == type ? OK : INVALID_VALUE; }

// To the program, a BLAS call is a kernel.
Status node_type(const Node *node, int *type) {
    return PUT(int, type, node->work.type == TASK_WORK ? KERNEL_WORK : node->work.type);
}

static void replace_work(Node *node, const Work *work) {
    Work old = node->work;  // the new arguments may point into it
    node->work = work_keep(work);
    work_drop(&old);
}

static Status replace_launch(Node *node, const Launch *launch, Shape shape) {
    Work work = {KERNEL_WORK, .launch = *launch};
    work.launch.shape = shape;
    TRY(launch_build(&work.launch.build, launch->build->kernel, &work.launch.shape));
    replace_work(node, &work);
    return OK;
}

Status node_set(Node *node, const Work *work) {
    TRY(node_is(node, work->type));
    REQUIRE(work->type != ALLOCATE_WORK && work->type != FREE_WORK, INVALID_VALUE);
    if (work->type != KERNEL_WORK) return replace_work(node, work), OK;
    Shape shape = work->launch.shape;  // the node's attributes stay
    shape.cooperative = node->work.launch.shape.cooperative;
    shape.cluster = node->work.launch.shape.cluster;
    return replace_launch(node, &work->launch, shape);
}

Status node_in_clone(Node **result, const Node *original, const Graph *clone) {
    // Unless nodes have been destroyed since, it has the same place.
    Node *likely = original->index < clone->nodes.count ? clone->nodes.items[original->index] : NULL;
    if (likely && likely->original == original->id) return PUT(Node *, result, likely);
    EACH(Node, node, &clone->nodes)
        if (node->original == original->id) return PUT(Node *, result, node);
    return INVALID_VALUE;
}

Status node_neighbours(Node *node, Node **nodes, uint64_t *edges, size_t *count, bool earlier) {
    List found = {0};
    if (earlier)
        EACH(Node, before, &node->before) list_add(&found, before);
    else
        EACH(Node, other, &node->graph->nodes)
            if (list_has(&other->before, node)) list_add(&found, other);
    return put_nodes(&found, nodes, edges, count);
}

Status node_attribute(Node *node, int attribute, void *value) {
    const Shape *shape = &node->work.launch.shape;
    if (attribute == COOPERATIVE_LAUNCH) return PUT(int, value, shape->cooperative);
    return attribute == CLUSTER_LAUNCH ? PUT(Dim3, value, shape->cluster)
                                       : hint_get(&node->hints, attribute, value);
}

Status node_set_attribute(Node *node, int attribute, const void *value) {
    Shape shape = node->work.launch.shape;
    if (attribute == COOPERATIVE_LAUNCH) shape.cooperative = *(const int *)value;
    else if (attribute == CLUSTER_LAUNCH) shape.cluster = *(const Dim3 *)value;
    else return hint_set(&node->hints, attribute, value);
    return replace_launch(node, &node->work.launch, shape);
}

// From the one structure that describes a node of any type.
Status any_work(Work *work, void *given, bool driver) {
    enum { PARAMETERS = 16, COPY_PARAMETERS = 32 };  // offsets
    WorkType type = *(int *)given;
    void *parameters = (char *)given + PARAMETERS;
    Graph *child;
    *work = (Work){.type = type};
    switch (type) {
    case KERNEL_WORK: return kernel_work(work, parameters, driver);
    case COPY_WORK: return copy_3d(work, (char *)given + COPY_PARAMETERS, driver);
    case FILL_WORK: return fill_work(work, parameters);
    case HOST_WORK: return host_work(work, parameters);
    case CHILD_WORK:
        return handle_require(&child, *(void **)parameters, GRAPH, INVALID_VALUE) ?: child_work(work, child);
    case EMPTY_WORK: return OK;
    case WAIT_WORK:
    case RECORD_WORK: return handle_require(&work->event, *(void **)parameters, EVENT, INVALID_VALUE);
    case ALLOCATE_WORK: return allocation_work(work, parameters);
    case FREE_WORK: return free_work(work, *(void **)parameters);
    default: return lacking("a graph node with a condition, a semaphore or a batch of memory operations");
    }
}
