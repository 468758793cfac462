// The fatbins beside this file come from CUDA 13.0:
//   nvcc -fatbin --compress-mode=MODE -o versions_MODE.fatbin versions.cu
//        -gencode arch=compute_75,code=compute_75 -gencode arch=compute_80,code=compute_80
//        -gencode arch=compute_90a,code=compute_90a
// with MODE none, speed (LZ4) and size (zstd); versions.2.sm_80.ptx is from `cuobjdump -xptx all`.
extern "C" __global__ void architecture(int *out) {
#ifdef __CUDA_ARCH__
#if __CUDA_ARCH__ >= 900
    asm volatile("wgmma.fence.sync.aligned;");
#endif
    *out = __CUDA_ARCH__;
#endif
}
