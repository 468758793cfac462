// Graphs built node by node, changed, nested, and owning memory and objects.
#include "common.h"

__global__ void triple(int* number, int) { *number *= 3; }
__device__ int symbol;

static int* number;

static void run(const char* label, cudaGraphExec_t executable) {
    DO(cudaMemset(number, 0, 4));
    DO(cudaGraphLaunch(executable, 0));
    dump(label, number, 1);
}

static cudaGraphNode_t add(cudaGraph_t graph, cudaGraphNode_t after, int digit, void (*kernel)(int*, int) = append) {
    cudaGraphNode_t node;
    void* arguments[] = {&number, &digit};
    cudaKernelNodeParams parameters = {(void*)kernel, 1, 1, 0, arguments};
    DO(cudaGraphAddKernelNode(&node, graph, &after, after != nullptr, &parameters));
    return node;
}

static cudaGraph_t new_graph() {
    cudaGraph_t graph;
    DO(cudaGraphCreate(&graph, 0));
    return graph;
}

static void update(const char* label, cudaGraphExec_t executable, cudaGraph_t graph) {
    cudaGraphExecUpdateResultInfo info;
    cudaError_t status = cudaGraphExecUpdate(executable, graph, &info);
    printf("%s: %s, result %d, a node %d\n", label, name(status), info.result, info.errorNode != nullptr);
}

static void structure() {
    cudaGraph_t graph = new_graph(), clone, outer = new_graph(), inner;
    cudaGraphExec_t executable, nested;
    cudaGraphNode_t b = add(graph, nullptr, 2), a = add(graph, nullptr, 1), c = add(graph, b, 3), node, nodes[4];
    SHOW(cudaGraphAddDependencies(graph, &a, &b, nullptr, 1));
    SHOW(cudaGraphAddDependencies(graph, &a, &b, nullptr, 1));
    SHOW(cudaGraphAddDependencies(graph, &a, &a, nullptr, 1));
    SHOW(cudaGraphRemoveDependencies(graph, &a, &c, nullptr, 1));
    SHOW(cudaGraphAddDependencies(graph, &c, &a, nullptr, 1));
    SHOW(cudaGraphInstantiate(&executable, graph));
    SHOW(cudaGraphRemoveDependencies(graph, &c, &a, nullptr, 1));
    SHOW(cudaGraphAddEmptyNode(&node, outer, &a, 1));
    size_t count = 4;
    DO(cudaGraphGetNodes(graph, nodes, &count));
    VALUE(count), VALUE(nodes[0] == b), VALUE(nodes[3] == nullptr);
    DO(cudaGraphGetRootNodes(graph, nodes, &count));
    VALUE(count), VALUE(nodes[0] == a);
    DO(cudaGraphNodeGetDependentNodes(b, nodes, nullptr, &count));
    VALUE(nodes[0] == c);
    DO(cudaGraphInstantiate(&executable, graph));
    run("in the order of the edges", executable);

    cudaKernelNodeParams parameters;
    cudaMemsetParams fill;
    SHOW(cudaGraphMemsetNodeGetParams(a, &fill));
    DO(cudaGraphKernelNodeGetParams(b, &parameters));
    VALUE(parameters.func == (void*)append), VALUE(*(int*)parameters.kernelParams[1]);
    int digit = 7;
    void* arguments[] = {&number, &digit};
    parameters.kernelParams = arguments;
    DO(cudaGraphKernelNodeSetParams(b, &parameters));
    run("the graph changed", executable);
    DO(cudaGraphExecKernelNodeSetParams(executable, c, &parameters));
    run("the executable changed", executable);
    DO(cudaGraphNodeSetEnabled(executable, a, 0));
    update("from the graph", executable, graph);
    run("updated, with a node off", executable);

    DO(cudaGraphClone(&clone, graph));
    DO(cudaGraphNodeFindInClone(&node, c, clone));
    SHOW(cudaGraphExecKernelNodeSetParams(executable, node, &parameters));
    DO(cudaGraphDestroyNode(node));
    SHOW(cudaGraphNodeFindInClone(&node, c, clone));
    update("fewer nodes", executable, clone);
    DO(cudaGraphNodeFindInClone(&b, b, clone));
    DO(cudaGraphAddEmptyNode(&node, clone, &b, 1));
    update("another type", executable, clone);
    DO(cudaGraphDestroyNode(node));
    add(clone, b, 0, triple);
    update("another kernel", executable, clone);
    run("tripled", executable);

    a = add(outer, nullptr, 9);
    DO(cudaGraphAddChildGraphNode(&node, outer, &a, 1, graph));
    DO(cudaGraphDestroy(graph));
    DO(cudaGraphChildGraphNodeGetGraph(node, &inner));
    SHOW(cudaGraphDestroy(inner));
    DO(cudaGraphInstantiate(&nested, outer));
    run("nested", nested);
    SHOW(cudaGraphInstantiate(&nested, new_graph()));
    SHOW(cudaGraphLaunch(nested, 0));
    SHOW(cudaGraphInstantiate(&nested, outer, 0x100));
    SHOW(cudaGraphLaunch(nullptr, 0));
}

static void kinds() {
    static int& host = *[] { int* pinned; return cudaMallocHost(&pinned, 4), pinned; }();
    cudaGraph_t graph = new_graph();
    cudaGraphExec_t executable;
    cudaGraphNode_t n[7];
    cudaEvent_t event = new_event();
    cudaGraphNodeParams fill = {cudaGraphNodeTypeMemset};
    fill.memset = {number, 0, 0x0102, 2, 2, 1};
    cudaHostNodeParams call = {[](void*) { host += 5; }, nullptr};
    DO(cudaGraphAddNode(n, graph, nullptr, nullptr, 0, &fill));
    DO(cudaGraphAddMemcpyNode1D(n + 1, graph, n, 1, &host, number, 4, cudaMemcpyDeviceToHost));
    DO(cudaGraphAddHostNode(n + 2, graph, n + 1, 1, &call));
    DO(cudaGraphAddMemcpyNodeToSymbol(n + 3, graph, n + 2, 1, symbol, &host, 4, 0, cudaMemcpyHostToDevice));
    DO(cudaGraphAddMemcpyNodeFromSymbol(n + 4, graph, n + 3, 1, number, symbol, 1, 0, cudaMemcpyDeviceToDevice));
    DO(cudaGraphAddEventRecordNode(n + 5, graph, n + 4, 1, event));
    DO(cudaGraphAddEventWaitNode(n + 6, graph, n + 5, 1, event));
    for (cudaGraphNode_t node : n) {
        cudaGraphNodeType type;
        DO(cudaGraphNodeGetType(node, &type));
        VALUE(type);
    }
    cudaMemcpy3DParms copy;
    DO(cudaGraphMemcpyNodeGetParams(n[1], &copy));
    VALUE(copy.dstPtr.ptr == &host), VALUE(copy.extent.width), VALUE(copy.extent.depth), VALUE(copy.kind);
    DO(cudaGraphInstantiate(&executable, graph));
    DO(cudaGraphLaunch(executable, new_stream()));
    DO(cudaEventSynchronize(event));
    DO(cudaMemcpy(&host, number, 4, cudaMemcpyDeviceToHost));
    printf("through the host: %x\n", host);
    SHOW(cudaGraphNodeSetEnabled(executable, n[2], 0));
}

static void owners() {
    cudaStream_t stream = new_stream();
    cudaGraph_t graph, clone;
    cudaGraphExec_t executable, other;
    int* kept;
    DO(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    DO(cudaMallocAsync(&kept, 4, stream));
    DO(cudaMemsetAsync(kept, 0, 4, stream));
    append<<<1, 1, 0, stream>>>(kept, 4);
    DO(cudaStreamEndCapture(stream, &graph));
    SHOW(cudaGraphClone(&clone, graph));
    DO(cudaGraphInstantiate(&executable, graph));
    SHOW(cudaGraphInstantiate(&other, graph));
    DO(cudaGraphLaunch(executable, stream));
    dump("the graph's memory", kept, 1);
    SHOW(cudaGraphLaunch(executable, stream));
    SHOW(cudaFreeAsync(kept, stream));
    SHOW(cudaGraphLaunch(executable, stream));
    DO(cudaGraphExecDestroy(executable));
    DO(cudaGraphDestroy(graph));
    dump("after the graph", kept, 1);
    SHOW(cudaFree(kept));

    static std::atomic<int> destroyed;
    cudaUserObject_t object;
    DO(cudaUserObjectCreate(&object, nullptr, [](void*) { destroyed++; }, 1, cudaUserObjectNoDestructorSync));
    DO(cudaGraphRetainUserObject(graph = new_graph(), object, 1, cudaGraphUserObjectMove));
    DO(cudaGraphInstantiate(&executable, graph));
    DO(cudaGraphDestroy(graph));
    VALUE(destroyed);
    DO(cudaGraphExecDestroy(executable));
    while (!destroyed);
}

int main() {
    number = zeros<int>(1);
    structure();
    kinds();
    owners();
}
