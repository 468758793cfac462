// The CUDA that the workloads use, each intrinsic as the best AMD builtin for it. Warps have 32 lanes.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __align__(n) __attribute__((aligned(n)))
#define __launch_bounds__(threads, ...) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#define INLINE static inline __device__ __attribute__((always_inline))
#define INFINITY __builtin_inff()

using int8_t = signed char;
using uint8_t = unsigned char;
using int16_t = short;
using uint16_t = unsigned short;
using int32_t = int;
using uint32_t = unsigned;
using int64_t = long;
using uint64_t = unsigned long;
template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));
using half = _Float16;
using half2 = Vector<half, 2>;
using float2 = Vector<float, 2>;
using uint2 = Vector<uint32_t, 2>;
using uint4 = Vector<uint32_t, 4>;

template <class To, class From> INLINE To as(From v) { return __builtin_bit_cast(To, v); }
INLINE uint2 make_uint2(uint32_t x, uint32_t y) { return {x, y}; }
INLINE uint4 make_uint4(uint32_t x, uint32_t y, uint32_t z, uint32_t w) { return {x, y, z, w}; }

// The launch

struct Dim3 { unsigned x, y, z; };
#define AXES(what) Dim3{__builtin_amdgcn_##what##_x(), __builtin_amdgcn_##what##_y(), __builtin_amdgcn_##what##_z()}
#define threadIdx AXES(workitem_id)
#define blockIdx AXES(workgroup_id)
#define blockDim AXES(workgroup_size)
#define gridDim (*(const Dim3 *)__builtin_amdgcn_implicitarg_ptr())
constexpr int warpSize = 32;

INLINE void __syncthreads() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// HIP's own is always a ds_bpermute. The steps are constants once loops are unrolled, and one case remains.
INLINE int from_lane_xor(int v, int step) {
#define DPP(control) __builtin_amdgcn_mov_dpp(v, control, 15, 15, true)
#define SWIZZLE(step) __builtin_amdgcn_ds_swizzle(v, step << 10 | 31)
    switch (step) {
    case 1: return DPP(0xb1);
    case 2: return DPP(0x4e);
#ifdef __GFX9__
    case 4: return SWIZZLE(4);
    case 8: return DPP(0x128);
    default: return SWIZZLE(16);
#else
    case 4: return DPP(0x164);
    case 8: return DPP(0x168);
    default: return __builtin_amdgcn_permlanex16(v, v, 0x76543210, 0xfedcba98, false, true);
#endif
    }
}
template <class T> INLINE T __shfl_xor_sync(unsigned, T v, int step) { return as<T>(from_lane_xor(as<int>(v), step)); }

// Maths, as HIP's headers have it

extern "C" __device__ __attribute__((const)) float __ocml_pow_f32(float, float), __ocml_tanh_f32(float),
    __ocml_rsqrt_f32(float);
extern "C" __device__ float __ocml_sin_f32(float), __ocml_cos_f32(float);
#define powf __ocml_pow_f32
#define tanhf __ocml_tanh_f32
#define rsqrtf __ocml_rsqrt_f32
#define sinf __ocml_sin_f32
#define cosf __ocml_cos_f32
#define expf __builtin_expf
#define fabsf __builtin_fabsf
#define fmaf __builtin_fmaf
#define fmaxf __builtin_fmaxf
#define roundf __builtin_roundf
#define sqrt __builtin_sqrt
#define __popc __builtin_popcount
INLINE float __expf(float x) { return __builtin_amdgcn_exp2f(x * 1.442695041f); }
INLINE float __fdividef(float x, float y) { return x * __builtin_amdgcn_rcpf(y); }

struct __align__(16) cuDoubleComplex { double x, y; };
INLINE cuDoubleComplex cuConj(cuDoubleComplex a) { return {a.x, -a.y}; }
INLINE cuDoubleComplex cuCmul(cuDoubleComplex a, cuDoubleComplex b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }
INLINE cuDoubleComplex cuCfma(cuDoubleComplex a, cuDoubleComplex b, cuDoubleComplex c) {
    return {a.x * b.x + c.x - a.y * b.y, a.x * b.y + c.y + a.y * b.x};
}

// Halves

INLINE float __half2float(half v) { return v; }
INLINE float __low2float(half2 v) { return v.x; }
INLINE float __high2float(half2 v) { return v.y; }
INLINE half __low2half(half2 v) { return v.x; }
INLINE half __high2half(half2 v) { return v.y; }
INLINE float2 __half22float2(half2 v) { return {v.x, v.y}; }
INLINE half2 __half2half2(half v) { return {v, v}; }
INLINE half2 __floats2half2_rn(float x, float y) { return {half(x), half(y)}; }
INLINE half2 __float2half2_rn(float v) { return {half(v), half(v)}; }
INLINE half2 __lowhigh2highlow(half2 v) { return v.yx; }
INLINE half2 __hsub2(half2 a, half2 b) { return a - b; }
INLINE half2 __hmul2(half2 a, half2 b) { return a * b; }
INLINE half2 __hmax2(half2 a, half2 b) { return __builtin_elementwise_max(a, b); }
INLINE half2 h2exp(half2 v) { return __builtin_elementwise_exp(v); }
INLINE half __hfma(half a, half b, half c) { return __builtin_elementwise_fma(a, b, c); }
INLINE half2 __hfma2(half2 a, half2 b, half2 c) { return __builtin_elementwise_fma(a, b, c); }
INLINE uint32_t __hgt2_mask(half2 a, half2 b) { return as<uint32_t>(a > b); }
INLINE uint32_t __hge2_mask(half2 a, half2 b) { return as<uint32_t>(a >= b); }
INLINE uint32_t __hleu2_mask(half2 a, half2 b) { return as<uint32_t>(~(a > b)); }
INLINE uint32_t __hne2_mask(half2 a, half2 b) { return as<uint32_t>((a < b) | (a > b)); }
INLINE half2 __heq2(half2 a, half2 b) { return as<half2>((a == b) & 0x3c00); }
INLINE half2 __hlt2(half2 a, half2 b) { return as<half2>((a < b) & 0x3c00); }
INLINE half2 __hisnan2(half2 a) { return as<half2>((a != a) & 0x3c00); }
INLINE bool __hbgt2(half2 a, half2 b) { return a.x > b.x && a.y > b.y; }

// Bytes

INLINE int __dp4a(int a, int b, int c) {
#ifdef __GFX9__
    return __builtin_amdgcn_sdot4(a, b, c, false);
#else
    return __builtin_amdgcn_sudot4(true, a, true, b, c, false);
#endif
}

INLINE uint32_t __byte_perm(uint32_t low, uint32_t high, uint32_t nibbles) {
    return __builtin_amdgcn_perm(high, low, __builtin_amdgcn_perm(nibbles >> 4, nibbles, 0x05010400) & 0x07070707);
}

// What the sources' inline PTX does.
INLINE uint32_t signs_of_bytes(uint32_t v) { return __builtin_amdgcn_perm(v << 8, v, 0x090b080a); }
INLINE uint32_t even_bytes_widened(uint32_t v) { return __builtin_amdgcn_perm(v << 8, v, 0x0b020a00); }

INLINE uint32_t __vcmpne4(uint32_t a, uint32_t b) { return signs_of_bytes(((a ^ b) & 0x7f7f7f7f) + 0x7f7f7f7f | (a ^ b)); }
INLINE uint32_t __vcmpeq4(uint32_t a, uint32_t b) { return ~__vcmpne4(a, b); }
INLINE uint32_t __vsub4(uint32_t a, uint32_t b) { return ((a | 0x80808080) - (b & 0x7f7f7f7f)) ^ ((a ^ ~b) & 0x80808080); }

// Each byte as the top of a 16-bit number, for packed instructions.
template <class Op> INLINE uint32_t on_signed_bytes(uint32_t a, uint32_t b, Op op) {
    auto tops = [&](uint32_t x, uint32_t y) {
        return as<uint32_t>(op(as<Vector<short, 2>>(x & 0xff00ff00), as<Vector<short, 2>>(y & 0xff00ff00)));
    };
    return __builtin_amdgcn_perm(tops(a, b), tops(a << 8, b << 8), 0x07030501);
}
INLINE uint32_t __vsubss4(uint32_t a, uint32_t b) {
    return on_signed_bytes(a, b, [](auto x, auto y) { return __builtin_elementwise_sub_sat(x, y); });
}
INLINE uint32_t __vmaxs4(uint32_t a, uint32_t b) {
    return on_signed_bytes(a, b, [](auto x, auto y) { return __builtin_elementwise_max(x, y); });
}
INLINE uint32_t __vabsss4(uint32_t a) {
    return on_signed_bytes(a, 0, [](auto x, auto zero) { return __builtin_elementwise_max(x, __builtin_elementwise_sub_sat(zero, x)); });
}
