// The tiles of tiles_ptx.h on the WMMA and MFMA builtins.
#if defined(__GFX11__)
constexpr int WAVE = 32, HALVES = 16;  // of a factor, in each lane
#elif defined(__GFX12__)
constexpr int WAVE = 32, HALVES = 8;
#else
constexpr int WAVE = 64, HALVES = 4;
#endif

typedef Vector<half, HALVES> Factor __attribute__((aligned(HALVES > 4 ? 16 : 8)));

template <class Sum> struct Sums {
    static constexpr int COUNT = 256 / WAVE;
    Vector<Sum, COUNT> x;
    INLINE int row(int lane, int e) { return HALVES == 16 ? 2 * e + lane / 16 : lane / 16 * COUNT + e; }
    INLINE int column(int lane, int e) { return lane % 16; }
};

INLINE int first_k(int lane) { return lane / 16 * HALVES % 16; }

INLINE Factor load(const char *first, int pitch, int lane) {
    return *(const Factor *)(first + lane % 16 * pitch + 2 * first_k(lane));
}

INLINE Factor load_across(const char *first, int pitch, int lane) {
    Factor f;
    for (int i = 0; i < HALVES; i++) f[i] = ((const half *)(first + (first_k(lane) + i) * pitch))[lane % 16];
    return f;
}

INLINE void multiply(Sums<float> &sums, Factor a, Factor b) {
#if defined(__GFX11__)
    sums.x = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, sums.x);
#elif defined(__GFX12__)
    sums.x = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, sums.x);
#else
    sums.x = __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, sums.x, 0, 0, 0);
#endif
}

INLINE void multiply(Sums<int> &sums, Factor a, Factor b) {
#ifdef __GFX9__
    sums.x = __builtin_amdgcn_mfma_i32_16x16x32_i8(as<long>(a), as<long>(b), sums.x, 0, 0, 0);
#else
    const auto x = as<Vector<int, HALVES / 2>>(a), y = as<Vector<int, HALVES / 2>>(b);
#ifdef __GFX11__
#define WMMA __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32
#else
#define WMMA __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12
#endif
    sums.x = WMMA(true, x.hi, true, y.hi, WMMA(true, x.lo, true, y.lo, sums.x, false), false);
#endif
}
