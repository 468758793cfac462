// nvcc -arch=sm_89 -O3 -ptx fp8_attention.cu
//
// softmax(Q K^T scale, masked) V, with both products in e4m3 on the matrix cores and a running softmax.
#include <cuda_fp8.h>
#include <stdint.h>

constexpr int DIM = 64;      // of a head
constexpr int KEYS = 32;     // taken at a time
constexpr float BOOST = 448; // weights are stretched over all of e4m3's range before they are rounded

// sums (16 x 8) += a (16 x 32) b (32 x 8)
__device__ void mma(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
    asm("mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
        "{%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

__device__ uint32_t word(const uint8_t* bytes) { return *(const uint32_t*)bytes; }

// q is (heads, queries, DIM), k is (heads, keys, DIM) and v is (heads, DIM, keys). mask is (queries, keys),
// and not zero where a query sees a key. Launch (queries / 16, heads) blocks of one warp.
extern "C" __global__ void __launch_bounds__(32)
    attention(const uint8_t* q, const uint8_t* k, const uint8_t* v, const uint8_t* mask, float* out,
              int queries, int keys, float scale) {
    // A thread holds parts of two rows: `query`, in elements 0 and 1 of a fragment, and eight further on.
    const int group = threadIdx.x / 4, member = threadIdx.x % 4;
    const int query = 16 * blockIdx.x + group;
    q += ((size_t)blockIdx.y * queries + query) * DIM + 4 * member;
    k += (size_t)blockIdx.y * keys * DIM + 4 * member;
    v += ((size_t)blockIdx.y * DIM + group) * keys + 4 * member;
    out += ((size_t)blockIdx.y * queries + query) * DIM + 2 * member;

    uint32_t q_parts[DIM / 32][4];
    for (int part = 0; part < DIM / 32; part++)
        for (int i = 0; i < 4; i++) q_parts[part][i] = word(q + i % 2 * 8 * DIM + 32 * part + i / 2 * 16);

    float sums[DIM / 8][4] = {}, largest[2] = {-1e30f, -1e30f}, total[2] = {};
#pragma unroll 1
    for (int first = 0; first < keys; first += KEYS) {
        // The keys are dealt to the four score tiles so that a thread ends up with the very weights
        // that it must supply to the second product.
        const auto key = [=](int tile, int column) {
            return first + tile / 2 * 16 + column / 2 * 4 + tile % 2 * 2 + column % 2;
        };
        float scores[4][4] = {};
        for (int tile = 0; tile < 4; tile++) {
            const uint8_t* row = k + key(tile, group) * DIM;
            for (int part = 0; part < DIM / 32; part++)
                mma(scores[tile], q_parts[part], word(row + 32 * part), word(row + 32 * part + 16));
            for (int i = 0; i < 4; i++) {
                const bool seen = mask[(query + i / 2 * 8) * keys + key(tile, 2 * member + i % 2)];
                scores[tile][i] = seen ? scores[tile][i] * scale : -INFINITY;
            }
        }

        uint32_t weights[4] = {};
        for (int half = 0; half < 2; half++) {
            float top = largest[half];
            for (int i = 0; i < 8; i++) top = fmaxf(top, scores[i / 2][2 * half + i % 2]);
            for (int lanes = 1; lanes < 4; lanes *= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, lanes));
            const float fade = __expf(largest[half] - top);
            largest[half] = top;
            total[half] *= fade;
            for (int i = 0; i < DIM / 4; i++) sums[i / 2][2 * half + i % 2] *= fade;
            for (int tile = 0; tile < 4; tile++) {
                const float2 pair = {BOOST * __expf(scores[tile][2 * half] - top),
                                     BOOST * __expf(scores[tile][2 * half + 1] - top)};
                total[half] += pair.x + pair.y;
                const uint32_t rounded = __nv_cvt_float2_to_fp8x2(pair, __NV_SATFINITE, __NV_E4M3);
                weights[tile / 2 * 2 + half] |= rounded << tile % 2 * 16;
            }
        }

        for (int tile = 0; tile < DIM / 8; tile++) {
            const uint8_t* row = v + 8 * tile * keys + first;
            mma(sums[tile], weights, word(row), word(row + 16));
        }
    }

    for (int half = 0; half < 2; half++) {
        for (int lanes = 1; lanes < 4; lanes *= 2) total[half] += __shfl_xor_sync(~0u, total[half], lanes);
        const float inverse = total[half] > 0 ? 1 / total[half] : 0;
        for (int i = 0; i < DIM / 4; i++)
            out[half * 8 * DIM + i / 2 * 8 + i % 2] = sums[i / 2][2 * half + i % 2] * inverse;
    }
}
