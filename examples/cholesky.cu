// nvcc -arch=sm_80 -O3 -ptx cholesky.cu
//
// POTRF for one tile: the step of a tiled Cholesky factorisation that BLAS does not have.
constexpr int TILE = 32;

__device__ int not_positive_definite;  // set if a pivot is not positive

// Replaces the lower triangle of a column-major tile by its factor. Launch one block of (32, n) threads.
extern "C" __global__ void potrf(double* a, int lda) {
    __shared__ double tile[TILE][TILE + 1];
    const int row = threadIdx.x;
    for (int column = threadIdx.y; column < TILE; column += blockDim.y)
        tile[column][row] = a[(size_t)column * lda + row];

    for (int step = 0; step < TILE; step++) {
        __syncthreads();
        const double pivot = tile[step][step];
        if (!(pivot > 0)) not_positive_definite = 1;
        __syncthreads();
        if (threadIdx.y == 0 && row >= step) tile[step][row] /= sqrt(pivot);
        __syncthreads();
#pragma unroll 1
        for (int column = step + 1 + threadIdx.y; column <= row; column += blockDim.y)
            tile[column][row] -= tile[step][row] * tile[step][column];
    }

    __syncthreads();
    for (int column = threadIdx.y; column <= row; column += blockDim.y)
        a[(size_t)column * lda + row] = tile[column][row];
}
