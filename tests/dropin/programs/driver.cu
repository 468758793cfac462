// flags: -lcuda
// Contexts, entry points, modules and linking.
#include <cuda.h>

#include <string>

#include "common.h"

static const std::string head = ".version 7.0\n.target sm_80\n.address_size 64\n";
static const std::string counter = head + R"(.global .u32 count = 5;
.global .attribute(.managed) .u32 shared_count = 7;
.visible .entry bump(.param .u8 unused, .param .u32 by) .maxntid 64, 1, 1 {
    .reg .b32 %x;
    ld.param.u32 %x, [by]; red.global.add.u32 [count], %x; red.global.add.u32 [shared_count], %x; ret;
})";
static const std::string caller = head + ".extern .func absent();\n.visible .entry k() { call absent; ret; }";

static int bumped(CUmodule module) {
    CUfunction bump;
    CUdeviceptr count;
    int by = 2, result = 0;
    void* arguments[] = {&by, &by};
    DO(cuModuleGetFunction(&bump, module, "bump"));
    DO(cuLaunchKernel(bump, 1, 1, 1, 3, 1, 1, 0, nullptr, arguments, nullptr));
    DO(cuModuleGetGlobal(&count, nullptr, module, "count"));
    DO(cuMemcpyDtoH(&result, count, 4));
    return result;
}

static void contexts() {
    CUcontext primary, own, found;
    CUdeviceptr memory;
    unsigned flags;
    int active;
    SHOW(cuCtxGetCurrent(&found));
    SHOW(cuInit(1));
    DO(cuInit(0));
    SHOW(cuDeviceGet(&active, -1));
    SHOW(cuCtxPopCurrent(&found));
    SHOW(cuCtxGetDevice(&active));
    SHOW(cuDevicePrimaryCtxRelease(0));
    DO(cuDevicePrimaryCtxSetFlags(0, CU_CTX_SCHED_BLOCKING_SYNC));
    DO(cuDevicePrimaryCtxGetState(0, &flags, &active));
    VALUE(flags), VALUE(active);
    DO(cuDevicePrimaryCtxRetain(&primary, 0));
    DO(cuCtxGetCurrent(&found));
    VALUE(found == nullptr);
    DO(cuCtxPushCurrent(primary));
    DO(cuCtxGetFlags(&flags));
    VALUE(flags);
    SHOW(cuCtxDestroy(primary));
    SHOW(cuCtxCreate(&own, nullptr, 3, 0));
    DO(cuCtxCreate(&own, nullptr, 0, 0));
    DO(cuMemAlloc(&memory, 4));
    DO(cuPointerGetAttribute(&found, CU_POINTER_ATTRIBUTE_CONTEXT, memory));
    VALUE(found == own);
    DO(cuCtxDestroy(own));
    DO(cuCtxGetCurrent(&found));
    VALUE(found == primary);
    SHOW(cuMemFree(memory));
    DO(cuDevicePrimaryCtxRelease(0));
    DO(cuDevicePrimaryCtxGetState(0, &flags, &active));
    VALUE(flags), VALUE(active);
    SHOW(cuMemAlloc(&memory, 4));
    DO(cudaFree(nullptr));
    DO(cuCtxGetCurrent(&found));
    VALUE(found == primary);
    SHOW(cuMemAlloc(&memory, 4));
    size_t limit;
    SHOW(cuCtxGetLimit(&limit, CUlimit(99)));
    SHOW(cudaDeviceSetLimit(cudaLimit(99), 1));
    SHOW(cudaSetDeviceFlags(cudaDeviceScheduleYield));
    DO(cudaGetDeviceFlags(&flags));
    VALUE(flags);
    SHOW(cudaDeviceCanAccessPeer(&active, 0, 0));
    SHOW(cudaDeviceEnablePeerAccess(0, 0));
    SHOW(cudaDeviceDisablePeerAccess(0));
}

static void entry_points() {
    void *function, *other;
    CUdriverProcAddressQueryResult result;
    const char* text;
    SHOW(cuGetProcAddress("cuNothing", &function, 12000, 0, &result));
    VALUE(result), VALUE(function == nullptr);
    DO(cuGetProcAddress("cuMemAlloc", &function, 12000, 0, &result));
    CUdeviceptr memory;
    SHOW(((CUresult(*)(CUdeviceptr*, size_t))function)(&memory, 4));
    DO(cuGetProcAddress("cuCtxCreate", &function, 11000, 0, &result));
    DO(cuGetProcAddress("cuCtxCreate", &other, 13000, 0, &result));
    VALUE(function != other);
    DO(cuGetProcAddress("cuStreamQuery", &function, 12000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, &result));
    DO(cudaGetDriverEntryPointByVersion("cuStreamQuery", &other, 12000, 0, nullptr));
    VALUE(function != other);
    SHOW(cuGetErrorName(CUresult(12345), &text));
    VALUE(text == nullptr);
    printf("%s; %s\n", cudaGetErrorName(cudaError_t(12345)), cudaGetErrorString(cudaErrorMemoryAllocation));
}

static void modules() {
    CUmodule module, twin;
    CUfunction bump;
    CUdeviceptr shared;
    size_t offset, size;
    int by = 1, value;
    void* arguments[] = {&by, &by};
    DO(cuModuleLoadData(&module, counter.c_str()));
    DO(cuModuleLoadData(&twin, counter.c_str()));
    VALUE(bumped(module)), VALUE(bumped(module)), VALUE(bumped(twin));
    DO(cuModuleGetGlobal(&shared, &size, module, "shared_count"));
    VALUE(*(int*)shared);
    DO(cuModuleGetFunction(&bump, module, "bump"));
    DO(cuFuncGetParamInfo(bump, 1, &offset, &size));
    VALUE(offset), VALUE(size);
    SHOW(cuFuncGetParamInfo(bump, 2, &offset, &size));
    DO(cuFuncGetAttribute(&value, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, bump));
    VALUE(value);
    SHOW(cuLaunchKernel(bump, 1, 1, 1, 65, 1, 1, 0, nullptr, arguments, nullptr));
    SHOW(cuLaunchKernel(bump, 0, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
    SHOW(cuLaunchKernel(bump, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
    SHOW(cuLaunchKernel(nullptr, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
    SHOW(cuModuleUnload(twin));
    SHOW(cuModuleUnload(nullptr));
    SHOW(cuModuleLoad(&twin, "/no/such/file.ptx"));
    SHOW(cuModuleLoadData(&twin, nullptr));
    SHOW(cuModuleLoadData(&twin, "this is no module"));
    SHOW(cuModuleLoadData(&twin, caller.c_str()));
    SHOW(cuModuleLoadData(&twin, (head + ".entry k() { mov.u32 %undeclared, 1; }").c_str()));
    SHOW(cuModuleLoadData(&twin, (head + ".entry k() { .reg .b32 %r; add.u32 %r, %r; }").c_str()));
    SHOW(cuModuleLoadData(&twin, (head + ".entry k() { bra nowhere; }").c_str()));
    SHOW(cuModuleLoadData(&twin, ".version 99.0\n.target sm_80\n.address_size 64\n.entry k() { ret; }"));
    SHOW(cuModuleLoadData(&twin, head.c_str()));

    char log[256] = "";
    CUjit_option keys[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void* values[] = {log, (void*)sizeof log};
    SHOW(cuModuleLoadDataEx(&twin, (head + ".entry k() { hop; }").c_str(), 2, keys, values));
    VALUE(strlen(log) > 0), VALUE((size_t)values[1] < sizeof log);
    for (const std::string& text : {caller, head + ".entry k() { hop; }"}) {
        CUlinkState link;
        void* image;
        DO(cuLinkCreate(0, nullptr, nullptr, &link));
        CUresult added = cuLinkAddData(link, CU_JIT_INPUT_PTX, (void*)text.c_str(), text.size() + 1, "", 0, nullptr, nullptr);
        printf("added: %s, linked: %d\n", name(added), !added && !cuLinkComplete(link, &image, &size));
        DO(cuLinkDestroy(link));
    }
}

int main() {
    contexts();
    entry_points();
    modules();
}
