// CUB's warp and block primitives. Each kernel runs as 2 blocks of 128 threads with 4 words each.
#include <cub/cub.cuh>

constexpr int THREADS = 128, ITEMS = 4;
#define KERNEL(name) extern "C" __global__ void name(const unsigned* in, unsigned* out)

__device__ int thread() { return blockIdx.x * THREADS + threadIdx.x; }
template <class T> __device__ void get(const unsigned* in, T (&items)[ITEMS]) {
    for (int i = 0; i < ITEMS; i++) items[i] = in[thread() * ITEMS + i];
}
template <class T> __device__ void put(unsigned* out, T (&items)[ITEMS]) {
    for (int i = 0; i < ITEMS; i++) out[thread() * ITEMS + i] = items[i];
}
struct Larger {
    template <class T> __device__ T operator()(T a, T b) const { return a > b ? a : b; }
};
struct Less {
    __device__ bool operator()(unsigned a, unsigned b) const { return a < b; }
};
struct Differs {
    __device__ bool operator()(unsigned a, unsigned b) const { return (a ^ b) & 3; }
};

KERNEL(warp_reduce_and_scan) {
    using Reduce = cub::WarpReduce<unsigned>;
    using Scan = cub::WarpScan<unsigned long long, 8>;
    using Odd = cub::WarpScan<unsigned, 32>;
    __shared__ Reduce::TempStorage reduce[4];
    __shared__ Scan::TempStorage scan[16];
    __shared__ Odd::TempStorage odd[4];
    unsigned x[ITEMS];
    get(in, x);
    unsigned sum = Reduce(reduce[threadIdx.x / 32]).Sum(x[0]);
    unsigned segment = Reduce(reduce[threadIdx.x / 32]).HeadSegmentedSum(x[1], threadIdx.x % 5 == 0);
    unsigned long long wide;
    Scan(scan[threadIdx.x / 8]).ExclusiveSum((unsigned long long)x[2] << 7, wide);
    Odd(odd[threadIdx.x / 32]).InclusiveScan(x[3], x[3], Larger());
    x[0] = threadIdx.x % 32 == 0 ? sum : 0;
    x[1] = threadIdx.x % 5 == 0 ? segment : 0;
    x[2] = wide >> 9;
    put(out, x);
}

template <cub::BlockReduceAlgorithm How> __device__ unsigned reduce(unsigned (&x)[ITEMS]) {
    using Reduce = cub::BlockReduce<unsigned, THREADS, How>;
    __shared__ typename Reduce::TempStorage storage;
    return Reduce(storage).Sum(x);
}
KERNEL(block_reduce) {
    unsigned x[ITEMS];
    get(in, x);
    unsigned a = reduce<cub::BLOCK_REDUCE_RAKING>(x), b = reduce<cub::BLOCK_REDUCE_WARP_REDUCTIONS>(x);
    unsigned c = reduce<cub::BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY>(x);
    if (threadIdx.x == 0) out[thread()] = a, out[thread() + 1] = b, out[thread() + 2] = c;
}

template <cub::BlockScanAlgorithm How> __device__ void scan(unsigned (&x)[ITEMS]) {
    using Scan = cub::BlockScan<unsigned, THREADS, How>;
    __shared__ typename Scan::TempStorage storage;
    unsigned total;
    Scan(storage).ExclusiveSum(x, x, total);
    x[0] ^= total;
}
KERNEL(block_scan) {
    unsigned x[ITEMS];
    get(in, x);
    scan<cub::BLOCK_SCAN_RAKING>(x);
    scan<cub::BLOCK_SCAN_WARP_SCANS>(x);
    put(out, x);
}

KERNEL(block_radix_sort) {
    using Sort = cub::BlockRadixSort<int, THREADS, ITEMS, unsigned char>;
    __shared__ Sort::TempStorage storage;
    int keys[ITEMS];
    unsigned char values[ITEMS];
    get(in, keys);
    for (int i = 0; i < ITEMS; i++) values[i] = threadIdx.x + i;
    Sort(storage).SortDescending(keys, values, 20, 32);
    for (int i = 0; i < ITEMS; i++) keys[i] ^= values[i];
    put(out, keys);
}

KERNEL(block_merge_sort) {
    using Sort = cub::BlockMergeSort<unsigned, THREADS, ITEMS>;
    __shared__ Sort::TempStorage storage;
    unsigned keys[ITEMS];
    get(in, keys);
    Sort(storage).Sort(keys, Less());
    put(out, keys);
}

KERNEL(block_load_exchange_store) {
    using Load = cub::BlockLoad<unsigned, THREADS, ITEMS, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
    using Exchange = cub::BlockExchange<unsigned, THREADS, ITEMS>;
    using Flags = cub::BlockDiscontinuity<unsigned, THREADS>;
    using Store = cub::BlockStore<unsigned, THREADS, ITEMS, cub::BLOCK_STORE_VECTORIZE>;
    __shared__ union {
        Load::TempStorage load;
        Exchange::TempStorage exchange;
        Flags::TempStorage flags;
    } storage;
    unsigned x[ITEMS], heads[ITEMS];
    Load(storage.load).Load(in + blockIdx.x * THREADS * ITEMS, x, 500, 7u);
    __syncthreads();
    Exchange(storage.exchange).BlockedToStriped(x, x);
    __syncthreads();
    Flags(storage.flags).FlagHeads(heads, x, Differs());
    for (int i = 0; i < ITEMS; i++) x[i] = x[i] * 2 + heads[i];
    Store().Store(out + blockIdx.x * THREADS * ITEMS, x);
}

KERNEL(block_histogram) {
    using Histogram = cub::BlockHistogram<unsigned char, THREADS, ITEMS, 256, cub::BLOCK_HISTO_ATOMIC>;
    __shared__ Histogram::TempStorage storage;
    __shared__ unsigned bins[256];
    unsigned char x[ITEMS];
    get(in, x);
    Histogram(storage).Histogram(x, bins);
    __syncthreads();
    out[thread()] = bins[threadIdx.x] << 16 | bins[threadIdx.x + THREADS];
}
