// 16 by 16 tiles on ldmatrix and mma. A factor has 16 lines of 32 bytes.
#include <cstdint>
#include <cuda_fp16.h>

#define INLINE static __forceinline__ __device__
constexpr int WAVE = 32;

struct Factor { uint32_t x[4]; };

template <class Sum> struct Sums {
    static constexpr int COUNT = 8;
    Sum x[COUNT];
    INLINE int row(int lane, int e) { return lane / 4 + e % 4 / 2 * 8; }
    INLINE int column(int lane, int e) { return lane % 4 * 2 + e % 2 + e / 4 * 8; }
};

#define LDMATRIX(modifier, f, row)                                                                \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 {%0, %1, %2, %3}, [%4];"   \
                 : "=r"(f.x[0]), "=r"(f.x[1]), "=r"(f.x[2]), "=r"(f.x[3])                         \
                 : "r"(uint32_t(__cvta_generic_to_shared(row))) : "memory")

// Each line is a row in memory.
INLINE Factor load(const char *first, int pitch, int lane) {
    Factor f;
    LDMATRIX("", f, first + lane % 16 * pitch + lane / 16 * 16);
    return f;
}

// Each line is a column of halves.
INLINE Factor load_across(const char *first, int pitch, int lane) {
    Factor f;
    LDMATRIX(".trans", f, first + (lane % 8 + lane / 16 * 8) * pitch + lane / 8 % 2 * 16);
    return f;
}

#define MULTIPLY(Sum, constraint, shape, types)                                                         \
    INLINE void multiply(Sums<Sum> &sums, const Factor &a, const Factor &b) {                           \
        for (int n = 0; n < 2; n++) {                                                                   \
            Sum *c = sums.x + 4 * n;                                                                    \
            asm("mma.sync.aligned." shape ".row.col." types                                             \
                " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                      \
                : constraint(c[0]), constraint(c[1]), constraint(c[2]), constraint(c[3])                \
                : "r"(a.x[0]), "r"(a.x[1]), "r"(a.x[2]), "r"(a.x[3]), "r"(b.x[n]), "r"(b.x[n + 2]));    \
        }                                                                                               \
    }

MULTIPLY(float, "+f", "m16n8k16", "f32.f16.f16.f32")
MULTIPLY(int, "+r", "m16n8k32", "s32.s8.s8.s32")
