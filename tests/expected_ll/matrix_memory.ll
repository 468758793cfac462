target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

define protected amdgpu_kernel void @"rotate"(i64 %block, i64 %rotated) #0 "amdgpu-flat-work-group-size"="1,1024" "amdgpu-lds-size"="128" {
start:
  %lane.1 = call range(i32 0, 32) i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %lane.2 = and i32 %lane.1, 4
  %lane.3 = icmp ne i32 %lane.2, 0
  %lane.4 = select i1 %lane.3, i32 50464518, i32 84148480
  %lane.5 = and i32 %lane.1, 3
  %lane.6 = shl i32 %lane.5, 5
  %lane.7 = and i32 %lane.1, 4
  %lane.8 = shl i32 %lane.7, 2
  %lane.9 = add i32 %lane.8, %lane.6
  %lane.10 = and i32 %lane.1, 24
  %lane.11 = lshr i32 %lane.10, 1
  %lane.12 = add i32 %lane.11, %lane.9
  %lane.13 = and i32 %lane.1, 3
  %lane.14 = shl i32 %lane.13, 2
  %lane.15 = and i32 %lane.1, 28
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %in = zext i32 %lane to i64
  %in.1 = mul i64 %in, 4
  %in.2 = add i64 %in.1, %block
  %word = inttoptr i64 %in.2 to ptr addrspace(1)
  %word.1 = load i32, ptr addrspace(1) %word, align 4
  %word.2 = call i32 @llvm.amdgcn.update.dpp(i32 undef, i32 %word.1, i32 356, i32 15, i32 15, i1 true)
  %word.3 = call i32 @llvm.amdgcn.perm(i32 %word.2, i32 %word.1, i32 %lane.4)
  %word.4 = call i32 @llvm.amdgcn.ds.bpermute(i32 %lane.12, i32 %word.3)
  %row = xor i32 %lane, -1
  %row.1 = and i32 %row, 7
  %at = mul i32 %row.1, 16
  fence syncscope("wavefront") release
  call void @llvm.amdgcn.wave.barrier()
  fence syncscope("wavefront") acquire
  %stmatrix = inttoptr i32 %at to ptr addrspace(3)
  %stmatrix.1 = ptrtoint ptr addrspace(3) %stmatrix to i32
  %stmatrix.2 = call i32 @llvm.amdgcn.ds.bpermute(i32 %lane.15, i32 %stmatrix.1)
  %stmatrix.3 = inttoptr i32 %stmatrix.2 to ptr addrspace(3)
  %stmatrix.4 = getelementptr i8, ptr addrspace(3) %stmatrix.3, i32 %lane.14
  store i32 %word.4, ptr addrspace(3) %stmatrix.4, align 4
  fence syncscope("wavefront") release
  call void @llvm.amdgcn.wave.barrier()
  fence syncscope("wavefront") acquire
  fence syncscope("wavefront") release
  call void @llvm.amdgcn.wave.barrier()
  fence syncscope("wavefront") acquire
  %at.1 = mul i32 %lane, 4
  %word.5 = inttoptr i32 %at.1 to ptr addrspace(3)
  %word.6 = load i32, ptr addrspace(3) %word.5, align 4
  %out = zext i32 %lane to i64
  %out.1 = mul i64 %out, 4
  %out.2 = add i64 %out.1, %rotated
  %st = inttoptr i64 %out.2 to ptr addrspace(1)
  store i32 %word.6, ptr addrspace(1) %st, align 4
  ret void
}

attributes #0 = { convergent nounwind "target-cpu"="gfx1100" "uniform-work-group-size"="true" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
