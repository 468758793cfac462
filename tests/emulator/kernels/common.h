#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define KERNEL kernel __attribute__((amdgpu_flat_work_group_size(1, 1024))) void
#define THREAD __builtin_amdgcn_workitem_id_x()
#define BLOCK __builtin_amdgcn_workgroup_id_x()
#define THREADS __builtin_amdgcn_workgroup_size_x()
#define ID (BLOCK * THREADS + THREAD)
#define LANES __builtin_amdgcn_wavefrontsize()
#define LOAD(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
#define STORE(p, value) __atomic_store_n(p, value, __ATOMIC_RELEASE)
#define ADD(p, value) __atomic_fetch_add(p, value, __ATOMIC_RELAXED)
#define SYNC()                                             \
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); \
    __builtin_amdgcn_s_barrier();                          \
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup")
#if defined(__GFX9__) || defined(WAVE64)
#define BALLOT __builtin_amdgcn_ballot_w64
#else
#define BALLOT __builtin_amdgcn_ballot_w32
#endif
