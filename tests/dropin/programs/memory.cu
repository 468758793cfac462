// flags: -lcuda
// Allocations, pointers, pools, advice, arrays and virtual memory, mostly by what they refuse.
#include <cuda.h>

#include "common.h"

static void allocations() {
    void* p = &p;
    int *device = zeros<int>(64), *pinned, host[128] = {1, 2, 3, 4};
    unsigned flags;
    SHOW(cudaMalloc(&p, 0));
    VALUE(p == nullptr);
    SHOW(cudaMalloc(nullptr, 4));
    SHOW(cudaMallocManaged(&p, 0));
    SHOW(cudaMallocManaged(&p, 4, 8));
    SHOW(cudaMallocHost(&p, 0));
    SHOW(cudaHostAlloc(&p, 4, 0x100));
    SHOW(cudaFree(device + 1));
    SHOW(cudaFree(host));
    SHOW(cudaFreeHost(device));
    SHOW(cudaFreeHost(nullptr));
    DO(cudaHostAlloc(&pinned, 256, cudaHostAllocPortable | cudaHostAllocWriteCombined));
    SHOW(cudaHostGetFlags(&flags, pinned + 1));
    VALUE(flags);
    SHOW(cudaHostGetFlags(&flags, device));
    SHOW(cudaHostGetDevicePointer(&p, host, 0));
    SHOW(cudaFree(pinned));
    SHOW(cudaHostRegister(pinned, 4, 0));
    SHOW(cudaHostRegister(host, 0, 0));
    SHOW(cudaHostUnregister(pinned));
    SHOW(cudaMemcpy(device, host, 260, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(host, device + 63, 8, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(nullptr, host, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(host + 8, host, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(device + 8, device, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(device, host, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(device, host, 4, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemcpyPeer(device + 4, 0, device, 0, 16));
    SHOW(cudaMemset(device, 0, 257));
    SHOW(cudaMemset(host, 0, 4));
    SHOW(cudaMemset(nullptr, 0, 0));
    SHOW(cudaMemset2D(device, 4, 0, 8, 2));
    SHOW(cudaMemset(pinned, 1, 4));
    VALUE(pinned[0]);
    SHOW(cuMemsetD32((CUdeviceptr)device + 2, 0, 1));
    DO(cudaMemset(device, 0, 256));
    SHOW(cuMemsetD2D16((CUdeviceptr)device, 16, 7, 3, 2));
    SHOW(cuMemsetD2D32((CUdeviceptr)(device + 3), 16, 9, 1, 2));
    dump("filled", device, 8);
    SHOW(cudaMemset3D({device, 16, 16, 2}, 1, {1, 1, 3}));
    dump("box", device, 20);

    cudaPointerAttributes attributes;
    SHOW(cudaPointerGetAttributes(&attributes, host));
    VALUE(attributes.type), VALUE(attributes.device), VALUE(attributes.hostPointer == host);
    VALUE(attributes.devicePointer == nullptr);
    SHOW(cudaPointerGetAttributes(&attributes, nullptr));
    CUdeviceptr start, inside = (CUdeviceptr)(device + 5);
    size_t size;
    int type = -1;
    SHOW(cuMemAlloc(&start, 0));
    SHOW(cuMemGetAddressRange(&start, &size, inside));
    VALUE(inside - start), VALUE(size);
    SHOW(cuMemGetAddressRange(&start, &size, (CUdeviceptr)host));
    SHOW(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)host));
    SHOW(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)pinned));
    VALUE(type);
    SHOW(cuPointerGetAttribute(&p, CU_POINTER_ATTRIBUTE_HOST_POINTER, inside));
    for (auto which : {CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_MAPPED, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
                       CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_ACCESS_FLAGS}) {
        long long word = -1;
        DO(cuPointerGetAttribute(&word, which, inside));
        printf("attribute %d writes %llx\n", which, word);
    }
    SHOW(cudaFree(device));
    SHOW(cudaFree(device));
}

static long long of(cudaMemPool_t pool, cudaMemPoolAttr which) {
    uint64_t value = 0;
    DO(cudaMemPoolGetAttribute(pool, which, &value));
    return value;
}

static void pools() {
    cudaStream_t stream = new_stream();
    cudaMemPool_t pool, usual, found;
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeDevice, 0}};
    DO(cudaDeviceGetDefaultMemPool(&usual, 0));
    DO(cudaMemPoolCreate(&pool, &properties));
    VALUE(of(pool, cudaMemPoolAttrReleaseThreshold)), VALUE(of(pool, cudaMemPoolReuseAllowOpportunistic));
    uint64_t keep = UINT64_MAX, zero = 0;
    DO(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
    char *a, *b;
    DO(cudaMallocFromPoolAsync(&a, 1 << 20, pool, stream));
    DO(cudaMallocFromPoolAsync(&b, 1000, pool, stream));
    VALUE(of(pool, cudaMemPoolAttrUsedMemCurrent));
    DO(cudaFreeAsync(b, stream));
    DO(cudaFreeAsync(a, stream));
    DO(cudaStreamSynchronize(stream));
    VALUE(of(pool, cudaMemPoolAttrUsedMemCurrent)), VALUE(of(pool, cudaMemPoolAttrUsedMemHigh));
    VALUE(of(pool, cudaMemPoolAttrReservedMemCurrent) >= 1 << 20);
    SHOW(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &keep));
    SHOW(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &zero));
    DO(cudaMemPoolTrimTo(pool, 0));
    VALUE(of(pool, cudaMemPoolAttrReservedMemCurrent)), VALUE(of(pool, cudaMemPoolAttrUsedMemHigh));
    DO(cudaDeviceSetMemPool(0, pool));
    DO(cudaMallocAsync(&a, 4096, stream));
    VALUE(of(pool, cudaMemPoolAttrUsedMemCurrent));
    SHOW(cudaMemPoolDestroy(pool));
    DO(cudaDeviceGetMemPool(&found, 0));
    VALUE(found == usual);
    SHOW(cudaMemsetAsync(a, 0, 4096, stream));
    DO(cudaStreamSynchronize(stream));
    SHOW(cudaFree(a));
    SHOW(cudaMemPoolDestroy(usual));
    SHOW(cudaMallocAsync(&a, 0, stream));
    SHOW(cudaMallocAsync(&a, size_t(1) << 50, stream));
    SHOW(cudaFreeAsync(nullptr, stream));
    SHOW(cudaFreeAsync(zeros<int>(1), stream));
}

static int advice(cudaMemRangeAttribute which, char* address, size_t bytes) {
    int value = 77;
    DO(cudaMemRangeGetAttribute(&value, 4, which, address, bytes));
    return value;
}

static void managed() {
    const size_t unit = 1 << 16;
    cudaMemLocation gpu = {cudaMemLocationTypeDevice, 0}, cpu = {cudaMemLocationTypeHost, 0};
    char* m;
    DO(cudaMallocManaged(&m, 2 * unit));
    DO(cudaMemAdvise(m, unit, cudaMemAdviseSetReadMostly, gpu));
    DO(cudaMemAdvise(m, unit, cudaMemAdviseSetPreferredLocation, cpu));
    DO(cudaMemAdvise(m, 2 * unit, cudaMemAdviseSetAccessedBy, gpu));
    DO(cudaMemPrefetchAsync(m + unit, unit, gpu, 0));
    DO(cudaDeviceSynchronize());
    for (auto which : {cudaMemRangeAttributeReadMostly, cudaMemRangeAttributePreferredLocation, cudaMemRangeAttributeAccessedBy,
                       cudaMemRangeAttributeLastPrefetchLocation, cudaMemRangeAttributePreferredLocationType})
        printf("advice %d: %d %d %d\n", which, advice(which, m, unit), advice(which, m + unit, unit), advice(which, m, 2 * unit));
    SHOW(cudaMemPrefetchAsync(zeros<int>(1), 4, gpu, 0));
    SHOW(cudaMemPrefetchAsync(m, 4, {cudaMemLocationTypeDevice, 99}, 0));
    SHOW(cudaStreamAttachMemAsync(new_stream(), m));
    SHOW(cudaStreamAttachMemAsync(0, m));
}

static void arrays() {
    cudaArray_t flat, box;
    cudaChannelFormatDesc shorts = cudaCreateChannelDesc<short2>(), odd = {8, 8, 8, 0, cudaChannelFormatKindUnsigned}, found;
    cudaExtent extent;
    int source[24], host[24] = {};
    for (int i = 0; i < 24; i++) source[i] = i + 1;
    SHOW(cudaMallocArray(&flat, &odd, 4, 4));
    SHOW(cudaMallocArray(&flat, &shorts, 0, 4));
    DO(cudaMallocArray(&flat, &shorts, 4, 3));
    DO(cudaArrayGetInfo(&found, &extent, nullptr, flat));
    VALUE(found.y), VALUE(extent.height), VALUE(extent.depth);
    DO(cudaMemcpy2DToArray(flat, 0, 0, source, 16, 16, 3, cudaMemcpyHostToDevice));
    DO(cudaMemcpy2DFromArray(host, 8, flat, 4, 1, 8, 2, cudaMemcpyDeviceToHost));
    dump("part of an array", host, 4);
    SHOW(cudaMemcpy2DFromArray(host, 16, flat, 4, 0, 16, 1, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy2DFromArray(host, 16, flat, 0, 0, 16, 1, cudaMemcpyHostToDevice));
    DO(cudaMalloc3DArray(&box, &shorts, {4, 3, 2}));
    cudaMemcpy3DParms in = {nullptr, {}, {source, 16, 4, 3}, box, {}, {}, {4, 3, 2}, cudaMemcpyHostToDevice};
    DO(cudaMemcpy3D(&in));
    CUDA_MEMCPY3D out = {4, 1, 0, 0, CU_MEMORYTYPE_ARRAY, nullptr, 0, (CUarray)box};
    out.dstMemoryType = CU_MEMORYTYPE_HOST, out.dstHost = host, out.dstPitch = 8, out.dstHeight = 2;
    out.WidthInBytes = 8, out.Height = 2, out.Depth = 2;
    DO(cuMemcpy3D(&out));
    dump("corner of a box", host, 8);
    CUDA_ARRAY3D_DESCRIPTOR shape;
    DO(cuArray3DGetDescriptor(&shape, (CUarray)box));
    VALUE(shape.Format), VALUE(shape.NumChannels), VALUE(shape.Depth);
    SHOW(cudaFreeArray(flat));
    SHOW(cudaFreeArray(nullptr));
}

static void mappings() {
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle chunk, again;
    CUdeviceptr range;
    size_t unit;
    unsigned long long flags;
    DO(cuMemGetAllocationGranularity(&unit, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    SHOW(cuMemCreate(&chunk, unit + 1, &properties, 0));
    DO(cuMemCreate(&chunk, unit, &properties, 0));
    DO(cuMemAddressReserve(&range, 4 * unit, 0, 0, 0));
    DO(cuMemMap(range, unit, 0, chunk, 0));
    SHOW(cuMemMap(range, unit, 0, chunk, 0));
    DO(cuMemMap(range + unit, unit, 0, chunk, 0));
    DO(cuMemGetAccess(&flags, &access.location, range));
    VALUE(flags);
    SHOW(cuMemSetAccess(range, 3 * unit, &access, 1));
    SHOW(cuMemSetAccess(range, 2 * unit, &access, 1));
    DO(cuMemGetAccess(&flags, &access.location, range + unit));
    VALUE(flags);
    DO(cuMemsetD32(range + unit - 4, 5, 2));
    dump("one chunk at two addresses", (int*)range, 1);
    DO(cuMemRetainAllocationHandle(&again, (void*)(range + 8)));
    VALUE(again == chunk);
    DO(cuMemRelease(again));
    DO(cuMemRelease(chunk));
    SHOW(cuMemAddressFree(range, 4 * unit));
    SHOW(cuMemUnmap(range, 2 * unit));
    SHOW(cuMemAddressFree(range, 4 * unit));
}

int main() {
    allocations();
    pools();
    managed();
    arrays();
    mappings();
}
