// clang-22 -cl-std=CL1.2 -target nvptx64-nvidia-nvcl -march=sm_80 -O2 -S opencl_q4_gemm.cl -o opencl_q4_gemm.ptx
//
// C = W X, for 4-bit weights with a scale and a zero point for each group of 32 along a row.

// The work-item functions, which would otherwise come from libclc.
#define ID(name, dimension) ((dimension) ? __nvvm_read_ptx_sreg_##name##_y() : __nvvm_read_ptx_sreg_##name##_x())
#define get_local_id(dimension) ID(tid, dimension)
#define get_group_id(dimension) ID(ctaid, dimension)
#define barrier(flags) __syncthreads()

#define TILE 16
#define GROUP 32

// `packed` is (m, k / 8) words of eight weights, lowest first; `scales` and `zeros` are (m, k / GROUP);
// `x` is (k, n) and `c` is (m, n). Launch work-groups of TILE x TILE over (n, m).
kernel void q4_gemm(global const uint* packed, global const float* scales, global const uchar* zeros,
                    global const float* x, global float* c, int m, int n, int k) {
    local float w_tile[TILE][GROUP + 1], x_tile[GROUP][TILE];
    const int across = get_local_id(0), down = get_local_id(1);
    const int column = get_group_id(0) * TILE + across, row = get_group_id(1) * TILE + down;

    float sum = 0;
    for (int first = 0; first < k; first += GROUP) {
        if (row < m) {
            const int group = (row * k + first) / GROUP;
            const uint pair = packed[(row * k + first) / 8 + across / 4] >> across % 4 * 8;
            w_tile[down][2 * across] = scales[group] * ((int)(pair & 15) - zeros[group]);
            w_tile[down][2 * across + 1] = scales[group] * ((int)(pair >> 4 & 15) - zeros[group]);
        }
        for (int i = down; i < GROUP; i += TILE) x_tile[i][across] = column < n ? x[(first + i) * n + column] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < GROUP; i++) sum += w_tile[down][i] * x_tile[i][across];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < m && column < n) c[row * n + column] = sum;
}
