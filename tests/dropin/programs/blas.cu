// flags: -l:libcublas.so.13
// Each routine of cuBLAS, real and complex, on small whole numbers. A line has a checksum of all operands.
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>

#include "common.h"

static const int size = 64;
static float *a, *b, *c;

// Diagonals, in whatever layout, are not zero.
static void refill() {
    std::vector<float> host(3 * 2 * size);
    for (size_t i = 0; i < host.size(); i++) host[i] = (i * i * 3 + i * 7) % 97 % 2 ? 1 << i % 3 : -1 - int(i % 2);
    DO(cudaMemcpy(a, host.data(), host.size() * 4, cudaMemcpyHostToDevice));
}

static void summarise(const char* call, cublasStatus_t status) {
    std::vector<float> host(3 * 2 * size);
    DO(cudaMemcpy(host.data(), a, host.size() * 4, cudaMemcpyDeviceToHost));
    double sum = 0;
    for (size_t i = 0; i < host.size(); i++) sum += host[i] * double(i * i % 13 + 1);
    printf("%.*s: %d, %.1f\n", int(strcspn(call, "(")), call, status, sum + 0.0123);
    refill();
}
#define RUN(...) summarise(#__VA_ARGS__, __VA_ARGS__)

int main() {
    const auto N = CUBLAS_OP_N, T = CUBLAS_OP_T, H = CUBLAS_OP_C;
    const auto U = CUBLAS_FILL_MODE_UPPER, L = CUBLAS_FILL_MODE_LOWER;
    const auto unit = CUBLAS_DIAG_UNIT, stored = CUBLAS_DIAG_NON_UNIT;
    const auto left = CUBLAS_SIDE_LEFT, right = CUBLAS_SIDE_RIGHT;
    cublasHandle_t h;
    DO(cublasCreate(&h));
    a = zeros<float>(3 * 2 * size), b = a + 2 * size, c = b + 2 * size;
    refill();
    cuComplex *A = (cuComplex*)a, *B = (cuComplex*)b, *C = (cuComplex*)c, z = {2, -1}, w = {1, 3}, dot;
    float two = 2, three = 3, zero = 0, real, rotation[] = {0, 9, 2, -3, 9};
    int index;
    int64_t wide = -1;

    DO(cublasIsamax(h, 7, a, 3, &index));
    DO(cublasIcamin_64(h, 9, A, 1, &wide));
    DO(cublasScasum(h, 5, A, 2, &real));
    DO(cublasCdotc(h, 4, A, 1, B, -2, &dot));
    printf("%d %d %g %g %g\n", index, int(wide), real, dot.x, dot.y);
    for (auto given : {float4{4, 1, 2, 1}, {1, 4, 1, 2}, {1, 1, 2, 0}, {-1, 1, 1, 1}, {1 << 26, 1, 1, 4096}}) {
        float found[5] = {};
        DO(cublasSrotmg(h, &given.x, &given.y, &given.z, &given.w, found));
        printf("rotmg: %.4g %.4g %.4g, flag %g:", given.x, given.y, given.z, found[0]);
        for (int i = 1; i < 5; i++)
            if (found[0] == -1 || found[0] == (i == 1 || i == 4)) printf(" %.4g", found[i] + 0.0);
        printf("\n");
    }
    DO(cublasSnrm2(h, 9, a, 1, &real));
    DO(cublasIsamax(h, 7, a, -1, &index));
    float p = 3, q = -4, cosine, sine;
    DO(cublasSrotg(h, &p, &q, &cosine, &sine));
    printf("%.4f %d %.4f %.4f %.4f %.4f\n", real, index, p, q, cosine, sine);
    RUN(cublasCaxpy(h, 5, &z, A, -1, B, 2));
    RUN(cublasCsscal(h, 5, &two, A, 3));
    RUN(cublasSswap(h, 5, a, 2, b, -1));
    RUN(cublasScopy_64(h, 5, a, 0, b, 1));
    RUN(cublasCrot(h, 4, A, 1, B, 1, &two, &z));
    RUN(cublasSrotm(h, 4, a, 1, b, 2, rotation));
    RUN(cublasAxpyEx(h, 5, &two, CUDA_R_32F, a, CUDA_R_32F, 1, b, CUDA_R_32F, 1, CUDA_R_32F));

    RUN(cublasCgemv(h, H, 3, 4, &z, A, 5, B, -1, &w, C, 2));
    RUN(cublasSgemvStridedBatched(h, N, 3, 2, &two, a, 3, 7, b, 1, 2, &three, c, 1, 4, 3));
    RUN(cublasSgbmv(h, T, 5, 4, 1, 2, &two, a, 5, b, 1, &three, c, 1));
    RUN(cublasSsymv(h, U, 4, &two, a, 5, b, 1, &three, c, -1));
    RUN(cublasChemv(h, L, 4, &z, A, 4, B, 1, &w, C, 1));
    RUN(cublasSsbmv(h, L, 5, 2, &two, a, 4, b, 1, &zero, c, 1));
    RUN(cublasChbmv(h, U, 5, 1, &z, A, 2, B, 1, &w, C, 1));
    RUN(cublasSspmv(h, L, 4, &two, a, b, 1, &three, c, 1));
    RUN(cublasChpmv(h, U, 4, &z, A, B, 1, &w, C, 1));
    RUN(cublasCtrmv(h, U, H, stored, 4, A, 5, B, 1));
    RUN(cublasStbmv(h, L, T, unit, 5, 2, a, 3, b, -1));
    RUN(cublasStpmv(h, U, N, stored, 4, a, b, 2));
    RUN(cublasStrsv(h, L, T, stored, 4, a, 4, b, 1));
    RUN(cublasStbsv(h, U, N, stored, 4, 1, a, 2, b, 1));
    RUN(cublasCtpsv(h, L, H, unit, 3, A, B, 1));
    RUN(cublasSger(h, 3, 4, &two, a, 1, b, -2, c, 4));
    RUN(cublasCgerc(h, 3, 2, &z, A, 1, B, 1, C, 3));
    RUN(cublasSsyr(h, L, 4, &two, a, 2, c, 5));
    RUN(cublasCher(h, U, 3, &two, A, 1, C, 3));
    RUN(cublasChpr(h, L, 3, &two, A, 1, C));
    RUN(cublasCsyr2(h, U, 3, &z, A, 1, B, 1, C, 4));
    RUN(cublasChpr2(h, U, 3, &z, A, 1, B, 1, C));

    RUN(cublasCgemm3m(h, H, T, 3, 2, 4, &z, A, 4, B, 3, &w, C, 3));
    RUN(cublasSgemm_64(h, N, N, 3, 2, 0, &two, a, 3, b, 1, &three, c, 3));
    RUN(cublasSgemmEx(h, N, T, 3, 2, 4, &two, a, CUDA_R_32F, 3, b, CUDA_R_32F, 2, &three, c, CUDA_R_32F, 3));
    RUN(cublasSsymm(h, right, L, 3, 4, &two, a, 4, b, 3, &three, c, 3));
    RUN(cublasChemm(h, left, U, 3, 2, &z, A, 3, B, 3, &w, C, 4));
    RUN(cublasSsyrk(h, U, T, 3, 4, &two, a, 4, &three, c, 3));
    RUN(cublasCherk(h, L, H, 3, 2, &two, A, 2, &three, C, 3));
    RUN(cublasCsyr2k(h, L, N, 3, 2, &z, A, 3, B, 3, &w, C, 3));
    RUN(cublasCher2k(h, U, N, 3, 2, &z, A, 3, B, 3, &two, C, 3));
    RUN(cublasSsyrkx(h, L, N, 3, 2, &two, a, 3, b, 3, &three, c, 3));
    RUN(cublasCtrmm(h, right, U, H, stored, 2, 3, &z, A, 3, B, 2, C, 2));
    RUN(cublasStrmm(h, left, L, N, unit, 3, 2, &two, a, 3, b, 3, b, 3));
    RUN(cublasCtrsm(h, right, L, H, unit, 2, 3, &z, A, 3, B, 2));
    RUN(cublasSgeam(h, T, N, 3, 4, &two, a, 4, &three, b, 3, c, 3));
    RUN(cublasSgeam(h, T, N, 3, 4, &two, a, 4, &zero, nullptr, 3, c, 3));
    RUN(cublasSdgmm(h, right, 3, 4, a, 3, b, 2, c, 3));
    RUN(cublasSetMatrix(2, 2, 4, rotation, 3, c, 5));
    RUN(cublasSetVector(3, 4, rotation, 2, c, 3));

    float **as = upload<float*>({a, a + 10}), **cs = upload<float*>({c, c + 10});
    int *pivots = zeros<int>(6), *info = zeros<int>(2);
    const float regular[] = {1, 4, 2, 2, 0, 1, -1, 2, 4, 0, 2, 1, 4, 0, 2, -2, 1, 1, 2};
    DO(cudaMemcpy(a, regular, sizeof regular, cudaMemcpyHostToDevice));
    DO(cublasSgetrfBatched(h, 3, as, 3, pivots, info, 2));
    DO(cublasSgetrsBatched(h, T, 3, 1, as, 3, pivots, upload<float*>({b, b + 10}), 3, &index, 2));
    RUN(cublasSgetriBatched(h, 3, as, 3, pivots, cs, 3, info, 2));
    dump("pivots", pivots, 6);

    __nv_bfloat16* brain = upload<__nv_bfloat16>({1, 2, 3, 4, 0, 0, 0, 0});
    DO(cublasGemmEx(h, N, N, 2, 2, 2, &two, brain, CUDA_R_16BF, 2, brain, CUDA_R_16BF, 2, &zero, brain + 4, CUDA_R_16BF, 2,
                    CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    dump("bf16", brain + 4, 4);
    SHOW(cublasGemmEx(h, N, N, 2, 2, 2, &two, a, CUDA_R_32F, 2, b, CUDA_R_16F, 2, &zero, c, CUDA_R_32F, 2, CUBLAS_COMPUTE_32F,
                      CUBLAS_GEMM_DEFAULT));

    // A captured call keeps its scalars as they were.
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    DO(cublasSetStream(h, stream));
    DO(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    DO(cublasSgemm(h, N, N, 3, 2, 4, &two, a, 3, b, 4, &three, c, 3));
    DO(cublasCsscal(h, 3, &two, C, 1));
    DO(cudaStreamEndCapture(stream, &graph));
    DO(cudaGraphInstantiate(&executable, graph));
    two = three = 100;
    DO(cudaGraphLaunch(executable, 0));
    summarise("captured", CUBLAS_STATUS_SUCCESS);
    DO(cublasDestroy(h));
}
