// The part of HIP's API that the stand-in has, with the parameters of the real header.
#include <stddef.h>

typedef enum { hipSuccess } hipError_t;
typedef enum { hipMemcpyHostToDevice = 1, hipMemcpyDeviceToHost } hipMemcpyKind;
typedef void *hipModule_t, *hipFunction_t, *hipStream_t, *hipEvent_t;

#ifndef HIP
#define HIP(name, parameters, ...) hipError_t name parameters;
#endif

HIP(hipGetDeviceCount, (int* count), count)
HIP(hipGetDevice, (int* deviceId), deviceId)
HIP(hipSetDevice, (int deviceId), deviceId)
HIP(hipGetDevicePropertiesR0600, (void* prop, int deviceId), prop, deviceId)
HIP(hipRuntimeGetVersion, (int* runtimeVersion), runtimeVersion)
HIP(hipGetLastError, (void))
HIP(hipDeviceSynchronize, (void))

HIP(hipMalloc, (void** ptr, size_t size), ptr, size)
HIP(hipFree, (void* ptr), ptr)
HIP(hipHostMalloc, (void** ptr, size_t size, unsigned flags), ptr, size, flags)
HIP(hipHostFree, (void* ptr), ptr)
HIP(hipMemcpy, (void* dst, const void* src, size_t sizeBytes, hipMemcpyKind kind), dst, src, sizeBytes, kind)
HIP(hipMemcpyAsync, (void* dst, const void* src, size_t sizeBytes, hipMemcpyKind kind, hipStream_t stream),
    dst, src, sizeBytes, kind, stream)
HIP(hipMemcpy2DAsync,
    (void* dst, size_t dpitch, const void* src, size_t spitch, size_t width, size_t height, hipMemcpyKind kind,
     hipStream_t stream),
    dst, dpitch, src, spitch, width, height, kind, stream)
HIP(hipMemsetAsync, (void* dst, int value, size_t sizeBytes, hipStream_t stream), dst, value, sizeBytes, stream)

HIP(hipModuleLoad, (hipModule_t* module, const char* fname), module, fname)
HIP(hipModuleLoadData, (hipModule_t* module, const void* image), module, image)
HIP(hipModuleUnload, (hipModule_t module), module)
HIP(hipModuleGetFunction, (hipFunction_t* function, hipModule_t module, const char* kname), function, module, kname)
HIP(hipModuleGetGlobal, (void** dptr, size_t* bytes, hipModule_t hmod, const char* name), dptr, bytes, hmod, name)
HIP(hipModuleLaunchKernel,
    (hipFunction_t f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ, unsigned blockDimX,
     unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes, hipStream_t stream, void** kernelParams,
     void** extra),
    f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes, stream, kernelParams, extra)

HIP(hipStreamCreate, (hipStream_t* stream), stream)
HIP(hipStreamDestroy, (hipStream_t stream), stream)
HIP(hipStreamSynchronize, (hipStream_t stream), stream)
HIP(hipStreamWaitEvent, (hipStream_t stream, hipEvent_t event, unsigned flags), stream, event, flags)
HIP(hipEventCreate, (hipEvent_t* event), event)
HIP(hipEventRecord, (hipEvent_t event, hipStream_t stream), event, stream)
HIP(hipEventDestroy, (hipEvent_t event), event)
HIP(hipEventSynchronize, (hipEvent_t event), event)
HIP(hipEventQuery, (hipEvent_t event), event)
HIP(hipEventElapsedTime, (float* ms, hipEvent_t start, hipEvent_t stop), ms, start, stop)
