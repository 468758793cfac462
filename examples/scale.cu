// nvcc -arch=sm_80 -O3 -ptx scale.cu
extern "C" __global__ void scale(float* values, float factor) {
    values[blockIdx.x * blockDim.x + threadIdx.x] *= factor;
}
