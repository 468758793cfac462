// nvcc -ptx -arch=compute_90a copies.cu
#include "common.h"

// Each thread fetches a row of its own length, or none, and most write theirs out.
KERNEL rows(unsigned* out, const unsigned* in) {
  __shared__ Barrier done;
  unsigned t = threadIdx.x, bytes = in[t] % 4 * 16;
  fill(memory, in + 2048, blockDim.x * 12);
  if (t == 0) done.start(blockDim.x);
  publish();
  if (bytes) {
    PTX("cp.async.bulk.prefetch.L2.global [%0], %1;", "l"(global(in)), "r"(bytes));
    copy_in(memory + 12 * t, in + in[t] % 500 * 4, bytes, done);
    done.expect(bytes);
  } else {
    done.arrive();
  }
  done.wait(0);
  if (t % 3) {
    for (unsigned part = 0; part <= in[t] % 3; part++) {
      if (in[t + part] & 8) copy_out(out + 12 * t + 4 * part, memory + 12 * t + 4 * part, 16);
      else out[12 * t + 4 * part] += t;
    }
    finish_writes();
  }
}

// Thread `producer` keeps two stages filled, and the first 48 threads sum them. It may share their warp.
KERNEL pipeline(unsigned* out, const unsigned* in, unsigned producer, unsigned rounds) {
  __shared__ Barrier full[2], empty[2];
  __shared__ __align__(16) unsigned stages[2][48 * 7];
  unsigned t = threadIdx.x;
  if (t < 2) full[t].start(1), empty[t].start(48);
  publish();
  if (t == producer) {
#pragma unroll 1
    for (unsigned round = 0; round < rounds; round++) {
      empty[round & 1].wait(~round >> 1 & 1);
      full[round & 1].expect(sizeof stages[0]);
      copy_in(stages[round & 1], in + 100 * round, sizeof stages[0], full[round & 1]);
      atomicAdd(out + 48, round);
    }
  } else if (t < 48) {
    unsigned sum = 0;
#pragma unroll 1
    for (unsigned round = 0; round < rounds; round++) {
      full[round & 1].wait(round >> 1 & 1);
      for (unsigned i = 0; i < 7; i++) sum = sum * 3 + stages[round & 1][48 * i + t];
      empty[round & 1].arrive();
    }
    out[t] = sum;
  }
}

// Turns `words` round in one copy each way.
KERNEL through(unsigned* out, const unsigned* in, unsigned words) {
  __shared__ Barrier done;
  if (threadIdx.x == 0) {
    done.start(1);
    PTX("fence.proxy.async;");
    done.expect(4 * words);
    copy_in(memory, in, 4 * words, done);
  }
  __syncthreads();
  done.wait(0);
  for (unsigned i = 97 * threadIdx.x; i < words; i += 97 * blockDim.x) memory[i] += i;
  publish();
  if (threadIdx.x == 0) copy_out(out, memory, 4 * words), finish_writes();
}

// Each form reduces 256 bytes of `in` into its own 256 of `out`.
#define REDUCE(form)                                                                                 \
  PTX("cp.reduce.async.bulk.global.shared::cta.bulk_group." form " [%0], [%1], 256;",                \
      "l"(global(out + 64 * n)), "r"(at(memory + 64 * n)));                                          \
  n++;
#define REDUCTIONS(name, forms)                                                                      \
  KERNEL name(unsigned* out, const unsigned* in) {                                                   \
    fill(memory, in, 1152);                                                                          \
    publish();                                                                                       \
    unsigned n = 0;                                                                                  \
    if (threadIdx.x == 0) {                                                                          \
      forms finish_writes();                                                                         \
    }                                                                                                \
  }
#define EXTREMES(type) REDUCE("min." type) REDUCE("max." type)
#define LOGIC(type) REDUCE("and." type) REDUCE("or." type) REDUCE("xor." type)
REDUCTIONS(reduce_32, REDUCE("add.u32") REDUCE("add.s32") EXTREMES("u32") EXTREMES("s32") REDUCE("inc.u32")
                          REDUCE("dec.u32") LOGIC("b32"))
REDUCTIONS(reduce_64, REDUCE("add.u64") EXTREMES("u64") EXTREMES("s64") LOGIC("b64"))
REDUCTIONS(reduce_f16, REDUCE("add.noftz.f16") EXTREMES("f16"))
REDUCTIONS(reduce_bf16, REDUCE("add.noftz.bf16") EXTREMES("bf16"))
REDUCTIONS(reduce_f32, REDUCE("add.f32"))
REDUCTIONS(reduce_f64, REDUCE("add.f64"))
