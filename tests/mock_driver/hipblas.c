// A stand-in for libhipblas.so, with the parameters of the real header. Enumerations are ints.
#include <stdint.h>

void mock_start(void);
int (*mock_hipblas)(const char* function, const char* names, const intptr_t* values);  // set by hipblas.py

#define BLAS(name, parameters, ...)                                                \
    int name parameters {                                                          \
        mock_start();                                                              \
        return mock_hipblas(#name, #__VA_ARGS__, (intptr_t[]){0, __VA_ARGS__} + 1); \
    }
#ifdef ROCM_6  // which has today's forms under other names
#define EX(name, ...) BLAS(name##_v2, __VA_ARGS__)
#else
#define EX BLAS
#endif

BLAS(hipblasCreate, (void** handle), handle)
BLAS(hipblasDestroy, (void* handle), handle)
BLAS(hipblasSetStream, (void* handle, void* streamId), handle, streamId)

#define SYRK(name)                                                                                       \
    BLAS(name,                                                                                           \
         (void* handle, int uplo, int transA, int n, int k, void* alpha, void* AP, int lda, void* beta,  \
          void* CP, int ldc),                                                                            \
         handle, uplo, transA, n, k, alpha, AP, lda, beta, CP, ldc)
SYRK(hipblasSsyrk)
SYRK(hipblasDsyrk)

#define TRSM(name)                                                                                       \
    BLAS(name,                                                                                           \
         (void* handle, int side, int uplo, int transA, int diag, int m, int n, void* alpha, void* AP,   \
          int lda, void* BP, int ldb),                                                                   \
         handle, side, uplo, transA, diag, m, n, alpha, AP, lda, BP, ldb)
TRSM(hipblasStrsm)
TRSM(hipblasDtrsm)

EX(hipblasGemmEx,
   (void* handle, int transA, int transB, int m, int n, int k, void* alpha, void* A, int aType, int lda, void* B,
    int bType, int ldb, void* beta, void* C, int cType, int ldc, int computeType, int algo),
   handle, transA, transB, m, n, k, alpha, A, aType, lda, B, bType, ldb, beta, C, cType, ldc, computeType, algo)

EX(hipblasGemmBatchedEx,
   (void* handle, int transA, int transB, int m, int n, int k, void* alpha, void** A, int aType, int lda, void** B,
    int bType, int ldb, void* beta, void** C, int cType, int ldc, int batchCount, int computeType, int algo),
   handle, transA, transB, m, n, k, alpha, A, aType, lda, B, bType, ldb, beta, C, cType, ldc, batchCount,
   computeType, algo)

EX(hipblasGemmStridedBatchedEx,
   (void* handle, int transA, int transB, int m, int n, int k, void* alpha, void* A, int aType, int lda,
    int64_t strideA, void* B, int bType, int ldb, int64_t strideB, void* beta, void* C, int cType, int ldc,
    int64_t strideC, int batchCount, int computeType, int algo),
   handle, transA, transB, m, n, k, alpha, A, aType, lda, strideA, B, bType, ldb, strideB, beta, C, cType, ldc,
   strideC, batchCount, computeType, algo)
