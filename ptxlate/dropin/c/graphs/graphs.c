// Graphs and their edges. As in CUDA, a program must not use one graph from two threads at once.
#include "../core/core.h"

Graph *graph_new(void) { return handle_add(GRAPH, zeroed(sizeof(Graph))); }

// It keeps the order of the nodes, so that an index means the same in both.
Graph *graph_copy(const Graph *graph) {
    HOLD(&books);
    Graph *copy = graph_new();
    EACH(Node, node, &graph->nodes) {
        Node *new = node_new(copy, &node->work);
        new->original = node->id;
        new->hints = node->hints;
    }
    EACH(Node, node, &graph->nodes)
        EACH(Node, before, &node->before)
            list_add(&((Node *)copy->nodes.items[node_at])->before, copy->nodes.items[before->index]);
    EACH(Object, object, &graph->objects) graph_retain_object(copy, object, 1, 0);
    return copy;
}

bool graph_has_memory(const Graph *graph) {
    EACH(Node, node, &graph->nodes)
        if (node->work.type == ALLOCATE_WORK || node->work.type == FREE_WORK) return true;
    return false;
}

Status graph_duplicate(Graph **copy, Graph *graph) {
    return graph_has_memory(graph) ? NOT_SUPPORTED : PUT(Graph *, copy, graph_copy(graph));
}

Status child_work(Work *work, Graph *child) {
    return graph_has_memory(child) ? NOT_SUPPORTED : PUT(Work, work, (Work){CHILD_WORK, .child = child});
}

void graph_free(Graph *graph) {
    handle_set(graph, GRAPH, NULL);
    EACH(Node, node, &graph->nodes) node_free(node);
    EACH(Object, object, &graph->objects) object_release(object, 1);
    list_clear(&graph->nodes);
    list_clear(&graph->objects);
    list_clear(&graph->order);
    free(graph);
}

Status graph_destroy(Graph *graph) { return graph->is_child ? INVALID_VALUE : (graph_free(graph), OK); }

// For each node, whether it is one of `nodes` or comes before one. The caller frees it.
bool *graph_ancestors(const Graph *graph, const List *nodes) {
    bool *reached = zeroed(graph->nodes.count);
    List pending = {0};
    EACH(Node, node, nodes) list_add(&pending, node);
    while (pending.count) {
        Node *node = pending.items[--pending.count];
        if (!reached[node->index])
            EACH(Node, before, &node->before) list_add(&pending, before);
        reached[node->index] = true;
    }
    list_clear(&pending);
    return reached;
}

// Fills in `order`, also for the graphs inside. It is the order of creation as far as the edges allow.
Status graph_sort(Graph *graph) {
    enum { UNSEEN, OPEN, PLACED };
    char *state = zeroed(graph->nodes.count);
    List pending = {0};
    Status status = OK;
    graph->order.count = 0;
    for (size_t at = graph->nodes.count; at--;) list_add(&pending, graph->nodes.items[at]);
    while (pending.count && !status) {
        Node *node = pending.items[pending.count - 1];
        if (state[node->index] == UNSEEN) {
            state[node->index] = OPEN;
            EACH(Node, before, &node->before) {
                if (state[before->index] == OPEN) status = INVALID_VALUE;  // a cycle
                if (state[before->index] == UNSEEN) list_add(&pending, before);
            }
            continue;
        }
        pending.count--;
        if (state[node->index] == PLACED) continue;
        state[node->index] = PLACED;
        list_add(&graph->order, node);
        if (node->work.type == CHILD_WORK) status = graph_sort(node->work.child);
    }
    list_clear(&pending);
    free(state);
    return status;
}

Status check_nodes(const Graph *graph, Node *const *nodes, size_t count) {
    REQUIRE(nodes || !count, INVALID_VALUE);
    for (size_t i = 0; i < count; i++)
        REQUIRE(handle_find(nodes[i], NODE) && nodes[i]->graph == graph, INVALID_VALUE);
    return OK;
}

// Adds or removes edges. Every edge is a full dependency, which satisfies the weaker kinds too.
Status graph_connect(Graph *graph, Node **from, Node **to, size_t count, bool add) {
    TRY(check_nodes(graph, from, count) ?: check_nodes(graph, to, count));
    for (size_t i = 0; i < count; i++)
        REQUIRE(from[i] != to[i] && list_has(&to[i]->before, from[i]) != add, INVALID_VALUE);
    for (size_t i = 0; i < count; i++)
        (add ? list_add_once(&to[i]->before, from[i]) : list_remove(&to[i]->before, from[i]));
    return OK;
}

// Gives a list that was made for the purpose, with plain edges if those are wanted.
Status put_nodes(List *list, void *nodes, uint64_t *edges, size_t *count) {
    if (nodes && edges) memset(edges, 0, *count * sizeof *edges);
    list_put(list, nodes, count);
    list_clear(list);
    return OK;
}

Status graph_roots(Graph *graph, Node **nodes, size_t *count) {
    List roots = {0};
    EACH(Node, node, &graph->nodes)
        if (!node->before.count) list_add(&roots, node);
    return put_nodes(&roots, nodes, NULL, count);
}

Status graph_edges(Graph *graph, Node **from, Node **to, uint64_t *edges, size_t *count) {
    List sources = {0}, targets = {0};
    REQUIRE(!from == !to, INVALID_VALUE);
    EACH(Node, node, &graph->nodes)
        EACH(Node, before, &node->before) list_add(&sources, before), list_add(&targets, node);
    return put_nodes(&sources, from, edges, &(size_t){*count}) ?: put_nodes(&targets, to, NULL, count);
}

Status graph_draw(Graph *graph, const char *path) {
    static const char *const names[] = {
        "KERNEL",     "MEMCPY",       "MEMSET",
        "HOST",       "GRAPH",        "EMPTY",
        "EVENT_WAIT", "EVENT_RECORD", [ALLOCATE_WORK] = "MEM_ALLOC",
        "MEM_FREE",   "BATCH_MEM_OP",
    };
    FILE *file = fopen(path, "we");
    REQUIRE(file, OPERATING_SYSTEM);
    fputs("digraph dot {\n", file);
    EACH(Node, node, &graph->nodes) {
        WorkType type = node->work.type;
        const char *label = type == KERNEL_WORK ? node->work.launch.build->kernel->name
                            : type == TASK_WORK ? "BLAS"
                                                : names[type];
        fprintf(file, "n%zu [label=\"%s\"];\n", node_at, label);
        EACH(Node, before, &node->before) fprintf(file, "n%zu -> n%zu;\n", before->index, node_at);
    }
    fputs("}\n", file);
    return fclose(file) ? OPERATING_SYSTEM : OK;
}
