// flags: -arch=compute_90 -lcuda
// Cluster launches and tensor maps.
#include <cooperative_groups.h>
#include <cuda.h>

#include "common.h"

// Each thread fetches a word from the next block of its cluster.
__device__ void pass_round(int* out, int words) {
    extern __shared__ int room[];
    auto cluster = cooperative_groups::this_cluster();
    int block = blockIdx.y * gridDim.x + blockIdx.x;
    room[words - 1 - threadIdx.x] = 10 * block + threadIdx.x;
    cluster.sync();
    int* next = cluster.map_shared_rank(room, (cluster.block_rank() + 1) % cluster.num_blocks());
    out[2 * block + threadIdx.x] = next[words - 1 - threadIdx.x];
    cluster.sync();
}
__global__ void in_any(int* out, int words) { pass_round(out, words); }
__global__ void __cluster_dims__(2, 1, 1) in_pairs(int* out, int words) { pass_round(out, words); }

__global__ void store_tile(const __grid_constant__ CUtensorMap map) {
    __shared__ alignas(128) int tile[8];
    tile[threadIdx.x] = threadIdx.x + 1;
    asm volatile("fence.proxy.async;");
    __syncthreads();
    if (threadIdx.x) return;
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {4, 1}], [%1];"
                 "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::"l"(&map),
                 "r"(unsigned(__cvta_generic_to_shared(tile)))
                 : "memory");
}

static void clusters() {
    int *out = zeros<int>(16), count;
    in_pairs<<<4, 2, 8>>>(out, 2);
    dump("the kernel's own cluster", out, 8);
    SHOW((in_pairs<<<3, 2, 8>>>(out, 2), cudaGetLastError()));
    cudaFuncAttributes attributes;
    DO(cudaFuncGetAttributes(&attributes, in_pairs));
    VALUE(attributes.clusterDimMustBeSet), VALUE(attributes.requiredClusterWidth), VALUE(attributes.requiredClusterHeight);

    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {2, 2, 1};
    cudaLaunchConfig_t configuration = {dim3(4, 2), 2, 8, new_stream(), &cluster, 1};
    DO(cudaLaunchKernelEx(&configuration, in_any, out, 2));
    dump("the launch's cluster", out, 16);
    SHOW(cudaLaunchKernelEx(&configuration, in_pairs, out, 2));
    DO(cudaOccupancyMaxActiveClusters(&count, in_any, &configuration));
    VALUE(count > 0);
    DO(cudaOccupancyMaxPotentialClusterSize(&count, in_any, &configuration));
    VALUE(count);

    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cluster.val.clusterDim = {4, 1, 1};
    configuration.dynamicSmemBytes = 40 << 10;
    DO(cudaStreamBeginCapture(configuration.stream, cudaStreamCaptureModeGlobal));
    DO(cudaLaunchKernelEx(&configuration, in_any, out, 10 << 10));
    DO(cudaStreamEndCapture(configuration.stream, &graph));
    DO(cudaGraphInstantiate(&executable, graph));
    DO(cudaGraphLaunch(executable, 0));
    dump("in a graph, with much shared memory", out, 16);
    cluster.val.clusterDim = {3, 1, 1};
    SHOW(cudaLaunchKernelEx(&configuration, in_any, out, 2));
    cluster.val.clusterDim = {16, 1, 1}, configuration.gridDim = 16;
    SHOW(cudaLaunchKernelEx(&configuration, in_any, out, 2));
}

static CUresult encode(CUtensorMap* map, void* address, cuuint64_t stride, cuuint32_t width, int swizzle = 0, int fill = 0) {
    cuuint64_t sizes[] = {8, 3};
    cuuint32_t box[] = {width, 2}, steps[] = {1, 1};
    return cuTensorMapEncodeTiled(map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, address, sizes, &stride, box, steps,
                                  CU_TENSOR_MAP_INTERLEAVE_NONE, CUtensorMapSwizzle(swizzle), CU_TENSOR_MAP_L2_PROMOTION_NONE,
                                  CUtensorMapFloatOOBfill(fill));
}

static void tensor_maps() {
    int *first = zeros<int>(24), *second = zeros<int>(24);
    CUtensorMap map;
    SHOW(encode(&map, first + 1, 32, 4));
    SHOW(encode(&map, first, 36, 4));
    SHOW(encode(&map, first, 32, 3));
    SHOW(encode(&map, first, 32, 260));
    SHOW(encode(&map, first, 32, 16, CU_TENSOR_MAP_SWIZZLE_32B));
    SHOW(encode(&map, first, 32, 4, 0, CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA));
    SHOW(encode(&map, first, 32, 4));
    DO(cuTensorMapReplaceAddress(&map, second));
    store_tile<<<1, 8>>>(map);
    dump("a tile", second, 24);
}

int main() {
    clusters();
    tensor_maps();
}
