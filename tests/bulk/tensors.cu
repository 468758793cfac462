// nvcc -ptx -arch=compute_90a tensors.cu
// Each kernel has WORDS of dynamic shared memory, and a tile at `offset` bytes into it.
#include "common.h"

#define WORDS 1024
#define MAP const __grid_constant__ Map
#define XS_1 "{%2}"
#define XS_2 "{%2, %3}"
#define XS_3 "{%2, %3, %4}"
#define XS_4 "{%2, %3, %4, %5}"
#define XS_5 "{%2, %3, %4, %5, %6}"
#define OPERANDS "r"(at(memory) + offset), "l"(&map), "r"(c.x[0]), "r"(c.x[1]), "r"(c.x[2]), "r"(c.x[3]), "r"(c.x[4])

struct __align__(64) Map { unsigned words[32]; };
struct Corner { int x[5]; };

__device__ inline Barrier& prepare(const unsigned* data) {
  Barrier& done = *(Barrier*)(memory + WORDS);
  fill(memory, data, WORDS);
  if (threadIdx.x == 0) done.start(1);
  publish();
  return done;
}

#define COPIES(N)                                                                                           \
  KERNEL load##N(MAP map, unsigned* data, Corner c, unsigned offset, unsigned bytes) {                      \
    Barrier& done = prepare(data);                                                                          \
    if (threadIdx.x == 0) {                                                                                 \
      PTX("prefetch.tensormap [%1]; cp.async.bulk.prefetch.tensor." #N "d.L2.global [%1, " XS_##N "];"      \
          "cp.async.bulk.tensor." #N "d.shared::cluster.global." COUNTED " [%0], [%1, " XS_##N "], [%7];",  \
          OPERANDS, "r"(at(&done)));                                                                        \
      done.expect(bytes);                                                                                   \
    }                                                                                                       \
    done.wait(0);                                                                                           \
    fill(data, memory, WORDS);                                                                              \
  }                                                                                                         \
  KERNEL store##N(MAP map, unsigned* data, Corner c, unsigned offset, unsigned) {                           \
    prepare(data);                                                                                          \
    if (threadIdx.x == 33) {                                                                                \
      PTX("cp.async.bulk.tensor." #N "d.global.shared::cta.tile.bulk_group [%1, " XS_##N "], [%0];", OPERANDS); \
      finish_writes();                                                                                      \
    }                                                                                                       \
  }
COPIES(1) COPIES(2) COPIES(3) COPIES(4) COPIES(5)

#define REDUCE(name, op)                                                                                    \
  KERNEL name(MAP map, unsigned* data, Corner c, unsigned offset, unsigned) {                               \
    prepare(data);                                                                                          \
    if (threadIdx.x < 32 && elected()) {                                                                    \
      PTX("cp.reduce.async.bulk.tensor.2d.global.shared::cta." op ".bulk_group [%1, " XS_2 "], [%0];", OPERANDS); \
      finish_writes();                                                                                      \
    }                                                                                                       \
  }
REDUCE(add2, "add") REDUCE(min2, "min") REDUCE(max2, "max") REDUCE(inc2, "inc")
REDUCE(dec2, "dec") REDUCE(and2, "and") REDUCE(or2, "or") REDUCE(xor2, "xor")

__device__ inline void load_through(Map* map, void* tile, unsigned bytes, Barrier& done) {
  PTX("fence.proxy.tensormap::generic.acquire.gpu [%1], 128;"
      "cp.async.bulk.tensor.2d.shared::cta.global.tile." COUNTED " [%0], [%1, {-8, 1}], [%2];",
      "r"(at(tile)), "l"(map), "r"(at(&done)));
  done.expect(bytes);
}

// Makes a map from nothing and loads through it, then changes it in place and loads again.
KERNEL made_on_device(Map* map, unsigned* data, const unsigned* tensor) {
  Barrier& done = prepare(data);
  unsigned* draft = memory + WORDS + 32;
  if (threadIdx.x < 32) {
    draft[threadIdx.x] = 0;
    __syncwarp();
#define SET(field, value) "tensormap.replace.tile." field ".shared::cta.b1024.b32 [%0], " value ";"
    if (threadIdx.x == 0)
      PTX("tensormap.replace.tile.global_address.shared::cta.b1024.b64 [%0], %1;"
          "tensormap.replace.tile.global_stride.shared::cta.b1024.b64 [%0], 0, %2;"
          SET("rank", "1") SET("box_dim", "0, 32") SET("box_dim", "1, 12") SET("global_dim", "0, 21")
          SET("global_dim", "1, 9") SET("element_stride", "0, 1") SET("element_stride", "1, 2")
          SET("elemtype", "10") SET("interleave_layout", "0") SET("swizzle_mode", "2") SET("fill_mode", "1"),
          "r"(at(draft)), "l"(tensor), "l"(80ull));
    PTX("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;",
        "l"(global(map)), "r"(at(draft)));
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    load_through(map, memory, 6 * 64, done);
    done.wait(0);
    PTX("tensormap.replace.tile.global_address.global.b1024.b64 [%0], %1;"
        "tensormap.replace.tile.global_dim.global.b1024.b32 [%0], 1, 4;"
        "fence.proxy.tensormap::generic.release.gpu;", "l"(global(map)), "l"(tensor + 64));
    load_through(map, memory + 256, 6 * 64, done);
    done.wait(1);
  }
  __syncthreads();
  fill(data, memory, WORDS);
}

// Each block of a pair fetches half of the tile for both.
KERNEL __cluster_dims__(2, 1, 1) multicast(MAP map, unsigned* data) {
  unsigned rank = __clusterRelativeBlockRank();
  Barrier& done = prepare(data += blockIdx.x * WORDS);
  PTX("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;");
  if (threadIdx.x < 32 && elected()) {
    done.expect(2 * 8 * 128);
    PTX("cp.async.bulk.tensor.2d.shared::cluster.global." COUNTED ".multicast::cluster.L2::cache_hint"
        " [%0], [%1, {0, %2}], [%3], %4, %5;", "r"(at(memory + 256 * rank)), "l"(&map), "r"(8 * blockIdx.x),
        "r"(at(&done)), "h"((unsigned short)3), "l"(0x1000000000000000ull));
  }
  done.wait(0);
  fill(data, memory, WORDS);
  PTX("barrier.cluster.arrive; barrier.cluster.wait;");
}
