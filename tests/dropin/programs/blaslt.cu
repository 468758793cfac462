// flags: -l:libcublasLt.so.13 -l:libcublas.so.13
// cuBLASLt's orders, batches and epilogues.
#include <cublasLt.h>
#include <cuda_fp16.h>

#include "common.h"

template <class T> T* filled(int count, int seed) {
    std::vector<T> host;
    for (int i = 0; i < count; i++) host.push_back(T(float((i * i * 3 + i * 7 + seed * 13) % 97 % 7 - 3)));
    return upload(host);
}

static cublasLtMatrixLayout_t layout(cudaDataType type, int rows, int columns, cublasLtOrder_t order, int batch) {
    cublasLtMatrixLayout_t result;
    int64_t stride = rows * columns;
    DO(cublasLtMatrixLayoutCreate(&result, type, rows, columns, order == CUBLASLT_ORDER_ROW ? columns : rows));
    DO(cublasLtMatrixLayoutSetAttribute(result, CUBLASLT_MATRIX_LAYOUT_ORDER, &order, sizeof order));
    DO(cublasLtMatrixLayoutSetAttribute(result, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof batch));
    DO(cublasLtMatrixLayoutSetAttribute(result, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride, sizeof stride));
    return result;
}

template <class T>
void multiply(const char* label, cudaDataType type, cublasLtOrder_t order, cublasOperation_t transb, cublasLtEpilogue_t epilogue,
              int batch, float alpha = 2) {
    const int m = 4, n = 2, k = 8;
    float beta = -1;
    cublasLtHandle_t lt;
    cublasLtMatmulDescOpaque_t operation;
    T *bias = filled<T>(m, 4), *d = zeros<T>(batch * m * n);
    DO(cublasLtCreate(&lt));
    DO(cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    DO(cublasLtMatmulDescSetAttribute(&operation, CUBLASLT_MATMUL_DESC_TRANSB, &transb, sizeof transb));
    DO(cublasLtMatmulDescSetAttribute(&operation, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue));
    if (epilogue & CUBLASLT_EPILOGUE_BIAS)
        DO(cublasLtMatmulDescSetAttribute(&operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias, sizeof bias));
    cublasLtMatrixLayout_t layouts[] = {layout(type, m, k, order, batch), layout(type, transb ? n : k, transb ? k : n, order, batch),
                                        layout(type, m, n, order, batch)};
    DO(cublasLtMatmul(lt, &operation, &alpha, filled<T>(batch * m * k, 1), layouts[0], filled<T>(batch * k * n, 2), layouts[1], &beta,
                      filled<T>(batch * m * n, 3), layouts[2], d, layouts[2], nullptr, nullptr, 0, nullptr));
    std::vector<T> host(batch * m * n);
    DO(cudaMemcpy(host.data(), d, host.size() * sizeof(T), cudaMemcpyDeviceToHost));
    printf("%s:", label);
    for (T value : host) printf(" %.2f", double(value) + 1e-4);
    printf("\n");
    for (cublasLtMatrixLayout_t one : layouts) DO(cublasLtMatrixLayoutDestroy(one));
    DO(cublasLtDestroy(lt));
}

int main() {
    multiply<float>("by rows", CUDA_R_32F, CUBLASLT_ORDER_ROW, CUBLAS_OP_N, CUBLASLT_EPILOGUE_DEFAULT, 1);
    multiply<float>("by rows, transposed", CUDA_R_32F, CUBLASLT_ORDER_ROW, CUBLAS_OP_T, CUBLASLT_EPILOGUE_DEFAULT, 2);
    multiply<float>("bias", CUDA_R_32F, CUBLASLT_ORDER_COL, CUBLAS_OP_N, CUBLASLT_EPILOGUE_BIAS, 2);
    multiply<half>("bias and ReLU", CUDA_R_16F, CUBLASLT_ORDER_COL, CUBLAS_OP_T, CUBLASLT_EPILOGUE_RELU_BIAS, 1);
    multiply<float>("GELU", CUDA_R_32F, CUBLASLT_ORDER_COL, CUBLAS_OP_N, CUBLASLT_EPILOGUE_GELU, 1, 0.125);
}
