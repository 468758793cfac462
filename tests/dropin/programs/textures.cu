// flags: -lcuda
// Texture and surface objects, made through both APIs, and what making one refuses.
#include <cuda.h>

#include "common.h"

__global__ void sample(cudaTextureObject_t texture, float step, float* out) {
    out[threadIdx.x] = tex2D<float>(texture, step * (int(threadIdx.x) - 2), step);
}
__global__ void layers(cudaTextureObject_t texture, float* out) { out[threadIdx.x] = tex2DLayered<float>(texture, 1, 1, threadIdx.x); }
__global__ void volume(cudaTextureObject_t texture, float* out) { out[threadIdx.x] = tex3D<float>(texture, 1, 1, threadIdx.x); }
__global__ void faces(cudaTextureObject_t texture, float* out) {
    float sign = threadIdx.x % 2 ? -1 : 1, axis = threadIdx.x / 2;
    out[threadIdx.x] = texCubemap<float>(texture, axis == 0 ? sign : 0, axis == 1 ? sign : 0, axis == 2 ? sign : 0);
}
__global__ void paint(cudaSurfaceObject_t surface) { surf2Dwrite(threadIdx.x + 0.5f, surface, 4 * threadIdx.x, 1); }

int main() {
    float *out = zeros<float>(8), values[16];
    for (int i = 0; i < 16; i++) values[i] = 8 * i;
    cudaTextureObject_t texture;
    cudaChannelFormatDesc floats = cudaCreateChannelDesc<float>();
    cudaResourceDesc bytes = {cudaResourceTypePitch2D}, array = {cudaResourceTypeArray}, found;
    bytes.res.pitch2D = {upload<unsigned char>(std::vector<unsigned char>(128, 51)), cudaCreateChannelDesc<unsigned char>(), 3, 2, 64};
    cudaTextureDesc sampling = {{cudaAddressModeBorder, cudaAddressModeClamp}, cudaFilterModeLinear}, read;
    SHOW(cudaCreateTextureObject(&texture, &bytes, &sampling, nullptr));
    sampling.readMode = cudaReadModeNormalizedFloat;
    DO(cudaCreateTextureObject(&texture, &bytes, &sampling, nullptr));
    sample<<<1, 8>>>(texture, 1, out);
    dump("normalised bytes with a border", out, 8);
    DO(cudaGetTextureObjectResourceDesc(&found, texture));
    DO(cudaGetTextureObjectTextureDesc(&read, texture));
    VALUE(found.resType), VALUE(found.res.pitch2D.pitchInBytes), VALUE(found.res.pitch2D.desc.x), VALUE(read.readMode);
    SHOW(cudaDestroyTextureObject(texture));
    SHOW(cudaDestroyTextureObject(0));
    bytes.res.pitch2D.pitchInBytes = 5;
    SHOW(cudaCreateTextureObject(&texture, &bytes, &sampling, nullptr));

    DO(cudaMallocArray(&array.res.array.array, &floats, 4, 2, cudaArraySurfaceLoadStore));
    SHOW(cudaCreateTextureObject(&texture, &array, &sampling, nullptr));
    SHOW(cudaCreateTextureObject(&texture, &array, nullptr, nullptr));
    cudaSurfaceObject_t surface;
    SHOW(cudaCreateSurfaceObject(&surface, &bytes));
    DO(cudaCreateSurfaceObject(&surface, &array));
    DO(cudaMemcpy2DToArray(array.res.array.array, 0, 0, values, 16, 16, 2, cudaMemcpyHostToDevice));
    paint<<<1, 3>>>(surface);
    DO(cudaGetSurfaceObjectResourceDesc(&found, surface));
    VALUE(found.res.array.array == array.res.array.array);
    DO(cudaDestroySurfaceObject(surface));

    CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_ARRAY};
    resource.res.array.hArray = (CUarray)array.res.array.array;
    CUDA_TEXTURE_DESC wrapping = {{CU_TR_ADDRESS_MODE_WRAP, CU_TR_ADDRESS_MODE_WRAP}, CU_TR_FILTER_MODE_POINT, CU_TRSF_NORMALIZED_COORDINATES};
    DO(cuTexObjectCreate(&texture, &resource, &wrapping, nullptr));
    sample<<<1, 8>>>(texture, 0.625f, out);
    dump("painted and wrapped", out, 8);
    DO(cuTexObjectDestroy(texture));

    for (unsigned flags : {unsigned(cudaArrayLayered), 0u}) {
        DO(cudaMalloc3DArray(&array.res.array.array, &floats, {2, 2, 4}, flags));
        cudaMemcpy3DParms in = {nullptr, {}, {values, 8, 2, 2}, array.res.array.array, {}, {}, {2, 2, 4}, cudaMemcpyHostToDevice};
        DO(cudaMemcpy3D(&in));
        sampling = {{cudaAddressModeClamp, cudaAddressModeClamp, cudaAddressModeClamp}, cudaFilterModeLinear};
        DO(cudaCreateTextureObject(&texture, &array, &sampling, nullptr));
        (flags ? layers : volume)<<<1, 4>>>(texture, out);
        dump(flags ? "layers" : "volume", out, 4);
    }
    SHOW(cudaCreateSurfaceObject(&surface, &array));

    SHOW(cudaMalloc3DArray(&array.res.array.array, &floats, {1, 1, 5}, cudaArrayCubemap));
    DO(cudaMalloc3DArray(&array.res.array.array, &floats, {1, 1, 6}, cudaArrayCubemap));
    cudaMemcpy3DParms in = {nullptr, {}, {values, 4, 1, 1}, array.res.array.array, {}, {}, {1, 1, 6}, cudaMemcpyHostToDevice};
    DO(cudaMemcpy3D(&in));
    sampling.normalizedCoords = 1;
    DO(cudaCreateTextureObject(&texture, &array, &sampling, nullptr));
    faces<<<1, 6>>>(texture, out);
    dump("faces", out, 6);
    DO(cuTexObjectGetTextureDesc(&wrapping, texture));
    DO(cuTexObjectGetResourceDesc(&resource, texture));
    VALUE(wrapping.flags), VALUE(wrapping.filterMode), VALUE(resource.resType);

    cudaResourceDesc linear = {cudaResourceTypeLinear};
    int* words = zeros<int>(256);
    linear.res.linear = {words, cudaCreateChannelDesc<int>(), 64};
    SHOW(cudaCreateTextureObject(&texture, &linear, &sampling, nullptr));
    sampling = {};
    linear.res.linear.devPtr = words + 1;
    SHOW(cudaCreateTextureObject(&texture, &linear, &sampling, nullptr));
    linear.res.linear = {words, cudaCreateChannelDesc<int>(), 0};
    SHOW(cudaCreateTextureObject(&texture, &linear, &sampling, nullptr));
    linear.res.linear = {words, cudaCreateChannelDescHalf(), 64};
    sampling.readMode = cudaReadModeNormalizedFloat;
    SHOW(cudaCreateTextureObject(&texture, &linear, &sampling, nullptr));
}
