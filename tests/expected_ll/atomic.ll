target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

@"total" = external addrspace(1) global [4 x i8], align 4
@"largest" = external addrspace(1) global [4 x i8], align 4

define protected amdgpu_kernel void @"atomic"(i64 %in, i64 %out) #0 "amdgpu-flat-work-group-size"="1,1024" {
start:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %in.1 = zext i32 %t to i64
  %in.2 = mul i64 %in.1, 8
  %in.3 = add i64 %in.2, %in
  %out.1 = zext i32 %t to i64
  %out.2 = mul i64 %out.1, 8
  %out.3 = add i64 %out.2, %out
  %a = inttoptr i64 %in.3 to ptr addrspace(1)
  %a.1 = load <2 x i32>, ptr addrspace(1) %a, align 8
  %a.2 = extractelement <2 x i32> %a.1, i32 0
  %a.3 = extractelement <2 x i32> %a.1, i32 1
  %red = atomicrmw add ptr addrspace(1) @"total", i32 %a.2 syncscope("agent") monotonic, align 4, !amdgpu.no.fine.grained.memory !{}, !amdgpu.no.remote.memory !{}
  %r0 = atomicrmw max ptr addrspace(1) @"largest", i32 %a.2 syncscope("agent") acq_rel, align 4, !amdgpu.no.fine.grained.memory !{}, !amdgpu.no.remote.memory !{}
  fence syncscope("agent") seq_cst
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %r0.1 = load i32, ptr addrspace(1) @"total", align 4
  %r1 = load i32, ptr addrspace(1) @"largest", align 4
  %st = inttoptr i64 %out.3 to ptr addrspace(1)
  store i32 %r0.1, ptr addrspace(1) %st, align 4
  %st.1 = inttoptr i64 %out.3 to ptr addrspace(1)
  %st.2 = getelementptr i8, ptr addrspace(1) %st.1, i64 4
  store i32 %r1, ptr addrspace(1) %st.2, align 4
  ret void
}

attributes #0 = { convergent nounwind "target-cpu"="gfx1100" "uniform-work-group-size"="true" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
