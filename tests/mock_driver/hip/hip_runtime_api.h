// What examples/load_hsaco.c needs of HIP's header, which the packages of the runtime lack.
#include <stddef.h>

typedef enum { hipSuccess } hipError_t;
typedef enum { hipMemcpyHostToDevice = 1, hipMemcpyDeviceToHost } hipMemcpyKind;
typedef void *hipModule_t, *hipFunction_t, *hipStream_t;

hipError_t hipMalloc(void** address, size_t size);
hipError_t hipMemcpy(void* to, const void* from, size_t size, hipMemcpyKind kind);
hipError_t hipModuleLoad(hipModule_t* module, const char* path);
hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name);
hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                                 unsigned shared_bytes, hipStream_t stream, void** parameters, void** extra);
