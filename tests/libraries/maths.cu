// CUDA's maths library. Each kernel applies one function to 256 values and, for two arguments, their neighbours.
#define ONE(T, name) \
    extern "C" __global__ void T##_##name(const T* in, T* out) { \
        int i = blockIdx.x * blockDim.x + threadIdx.x; \
        out[i] = name(in[i]); \
    }
#define TWO(T, name) \
    extern "C" __global__ void T##_##name(const T* in, T* out) { \
        int i = blockIdx.x * blockDim.x + threadIdx.x; \
        out[i] = name(in[i], in[i ^ 1]); \
    }
#define BOTH(kind, name) kind(float, name##f) kind(double, name)

BOTH(ONE, sin) BOTH(ONE, cos) BOTH(ONE, tan) BOTH(ONE, sinpi) BOTH(ONE, asin) BOTH(ONE, acos) BOTH(ONE, atan)
BOTH(ONE, sinh) BOTH(ONE, cosh) BOTH(ONE, tanh) BOTH(ONE, asinh) BOTH(ONE, exp) BOTH(ONE, exp2) BOTH(ONE, exp10)
BOTH(ONE, expm1) BOTH(ONE, log) BOTH(ONE, log2) BOTH(ONE, log10) BOTH(ONE, log1p) BOTH(ONE, sqrt) BOTH(ONE, rsqrt)
BOTH(ONE, cbrt) BOTH(ONE, erf) BOTH(ONE, erfc) BOTH(ONE, erfinv) BOTH(ONE, normcdf) BOTH(ONE, tgamma)
BOTH(ONE, round) BOTH(ONE, logb) BOTH(TWO, pow) BOTH(TWO, atan2) BOTH(TWO, hypot) BOTH(TWO, fmod)
BOTH(TWO, remainder) BOTH(TWO, nextafter) BOTH(TWO, fdim)
