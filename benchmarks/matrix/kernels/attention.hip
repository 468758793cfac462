// The job and the tiling of the conformance workload attention_f16, written for AMD's layouts; tiles_amd.h
// goes in front. Both products are transposed, so that a lane has one query and the weights hardly move.
constexpr int D = 64, PITCH = 2 * D + 16;
using Scores = Sums<float>;

INLINE void fetch(char *tile, const half *from, int first, int tokens) {
#pragma unroll
    for (int round = 0; round < 32 * 8 / (2 * WAVE); round++) {
        const unsigned i = round * 2 * WAVE + threadIdx.x, row = i / 8, chunk = i % 8;
        uint4 value = 0;
        if (int(first + row) < tokens) value = ((const uint4 *)from)[(first + row) * 8 + chunk];
        *(uint4 *)(tile + row * PITCH + 16 * chunk) = value;
    }
}

// Over the lanes that share a query.
template <class Combine> INLINE float across_lanes(float v, Combine combine) {
    v = combine(v, __shfl_xor_sync(~0u, v, 16));
    if (WAVE == 64) v = combine(v, as<float>(__builtin_amdgcn_ds_bpermute((threadIdx.x % 64 ^ 32) * 4, as<int>(v))));
    return v;
}

INLINE Factor as_factor(const Scores &weights, int lane) {
    const auto own = __builtin_convertvector(weights.x, Vector<half, Scores::COUNT>);
#ifdef __GFX11__  // the two halves of the wave have the even and the odd keys, and each needs all
    const uint32_t low = lane < 16 ? 0x05040100 : 0x01000504, high = low + 0x02020202;
    Vector<uint32_t, 8> words;
    for (int i = 0; i < 4; i++) {
        const uint32_t mine = as<uint4>(own)[i], other = from_lane_xor(mine, 16);
        words[2 * i] = __builtin_amdgcn_perm(other, mine, low);
        words[2 * i + 1] = __builtin_amdgcn_perm(other, mine, high);
    }
    return as<Factor>(words);
#else
    return own;
#endif
}

extern "C" __global__ void __launch_bounds__(2 * WAVE)
flash_attention(const half *q, const half *k, const half *v, half *out, int tokens, float scale, int causal) {
    __shared__ __align__(16) char qs[32 * PITCH], ks[32 * PITCH], vs[32 * PITCH];
    const int lane = threadIdx.x % WAVE, wave = threadIdx.x / WAVE, head = blockIdx.y * tokens * D;
    const int first = 32 * blockIdx.x, query = first + 16 * wave + lane % 16;
    Sums<float> o[D / 16] = {};
    float peak = -__FLT_MAX__, total = 0;
    fetch(qs, q + head, first, tokens);
    for (int base = 0; base < (causal ? first + 32 : tokens); base += 32) {
        fetch(ks, k + head, base, tokens);
        fetch(vs, v + head, base, tokens);
        __syncthreads();
        Scores s[2] = {};
#pragma unroll
        for (int d = 0; d < D; d += 16) {
            const Factor queries = load(qs + 16 * wave * PITCH + 2 * d, PITCH, lane);
            for (int t = 0; t < 2; t++) multiply(s[t], load(ks + 16 * t * PITCH + 2 * d, PITCH, lane), queries);
        }
        float top = peak;
#pragma unroll
        for (int t = 0; t < 2; t++)
            for (int e = 0; e < Scores::COUNT; e++) {
                const int key = base + 16 * t + Scores::row(lane, e);
                s[t].x[e] = key >= tokens || (causal && key > query) ? -INFINITY : s[t].x[e] * (scale * 1.44269504f);
                top = fmaxf(top, s[t].x[e]);
            }
        top = across_lanes(top, [](float x, float y) { return fmaxf(x, y); });
        const float decay = __builtin_exp2f(peak - top);
        peak = top;
        total *= decay;
        for (auto &tile : o) tile.x *= decay;
#pragma unroll
        for (int t = 0; t < 2; t++) {
            for (int e = 0; e < Scores::COUNT; e++) total += s[t].x[e] = __builtin_exp2f(s[t].x[e] - top);
            const Factor weights = as_factor(s[t], lane);
#pragma unroll
            for (int d = 0; d < D / 16; d++) multiply(o[d], load_across(vs + 16 * t * PITCH + 32 * d, PITCH, lane), weights);
        }
        __syncthreads();
    }
    const float inverse = 1 / across_lanes(total, [](float x, float y) { return x + y; });
    if (query < tokens)
#pragma unroll
        for (int d = 0; d < D / 16; d++)
            for (int e = 0; e < Scores::COUNT; e++) out[head + query * D + 16 * d + Scores::row(lane, e)] = o[d].x[e] * inverse;
}
