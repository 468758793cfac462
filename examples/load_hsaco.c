// Runs a translated kernel from a program that knows only HIP:
//   ptxlate compile scale.ptx -o scale.hsaco
//   cc load_hsaco.c -D__HIP_PLATFORM_AMD__ -I$ROCM_PATH/include -L$ROCM_PATH/lib -lamdhip64 -o load_hsaco
//   ./load_hsaco scale.hsaco
#include <hip/hip_runtime_api.h>
#include <stdio.h>

#define CHECK(call)                                                \
    do {                                                           \
        hipError_t status = (call);                                \
        if (status != hipSuccess) {                                \
            fprintf(stderr, "%s: error %d\n", #call, (int)status); \
            return 1;                                              \
        }                                                          \
    } while (0)

int main(int argc, char** argv) {
    float values[64], factor = 2.5f;
    for (int i = 0; i < 64; i++) values[i] = i;

    hipModule_t module;
    hipFunction_t scale;
    void* on_device;
    CHECK(hipModuleLoad(&module, argc > 1 ? argv[1] : "scale.hsaco"));
    CHECK(hipModuleGetFunction(&scale, module, "scale"));
    CHECK(hipMalloc(&on_device, sizeof values));
    CHECK(hipMemcpy(on_device, values, sizeof values, hipMemcpyHostToDevice));

    void* parameters[] = {&on_device, &factor};  // CUDA's parameters, grid and block
    CHECK(hipModuleLaunchKernel(scale, 2, 1, 1, 32, 1, 1, 0, NULL, parameters, NULL));
    CHECK(hipMemcpy(values, on_device, sizeof values, hipMemcpyDeviceToHost));

    int wrong = 0;
    for (int i = 0; i < 64; i++) wrong += values[i] != i * factor;
    printf("%d of 64 values are right\n", 64 - wrong);
    return wrong != 0;
}
