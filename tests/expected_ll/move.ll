target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

@"table" = external addrspace(4) constant [8 x i8], align 4

define protected amdgpu_kernel void @"move"(i64 %in, i64 %out) #0 "amdgpu-flat-work-group-size"="1,1024" {
start:
  %cell = alloca [1 x i32], align 4, addrspace(5)
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %in.1 = zext i32 %t to i64
  %in.2 = mul i64 %in.1, 8
  %in.3 = add i64 %in.2, %in
  %out.1 = zext i32 %t to i64
  %out.2 = mul i64 %out.1, 12
  %out.3 = add i64 %out.2, %out
  %a = inttoptr i64 %in.3 to ptr addrspace(1)
  %a.1 = load <2 x i32>, ptr addrspace(1) %a, align 8
  %a.2 = extractelement <2 x i32> %a.1, i32 0
  %a.3 = extractelement <2 x i32> %a.1, i32 1
  %d0 = insertelement <2 x i32> poison, i32 %a.2, i32 0
  %d0.1 = insertelement <2 x i32> %d0, i32 %a.3, i32 1
  %d0.2 = bitcast <2 x i32> %d0.1 to i64
  %d0.3 = lshr i64 %d0.2, 16
  %r0 = bitcast i64 %d0.3 to <2 x i32>
  %r0.1 = extractelement <2 x i32> %r0, i32 0
  %r0.2 = extractelement <2 x i32> %r0, i32 1
  store i32 %a.2, ptr addrspace(5) %cell, align 4
  %d1 = addrspacecast ptr addrspace(5) %cell to ptr
  %d2 = addrspacecast ptr addrspace(4) @"table" to ptr
  %p0 = icmp eq i32 %t, 1
  %d3 = select i1 %p0, ptr %d1, ptr %d2
  %r1 = load i32, ptr %d3, align 4
  %p1 = call i1 @llvm.amdgcn.is.private(ptr %d3)
  %r2 = select i1 %p1, i32 1, i32 0
  %st = inttoptr i64 %out.3 to ptr addrspace(1)
  store i32 %r0.1, ptr addrspace(1) %st, align 4
  %st.1 = inttoptr i64 %out.3 to ptr addrspace(1)
  %st.2 = getelementptr i8, ptr addrspace(1) %st.1, i64 4
  store i32 %r1, ptr addrspace(1) %st.2, align 4
  %st.3 = inttoptr i64 %out.3 to ptr addrspace(1)
  %st.4 = getelementptr i8, ptr addrspace(1) %st.3, i64 8
  store i32 %r2, ptr addrspace(1) %st.4, align 4
  ret void
}

attributes #0 = { convergent nounwind "target-cpu"="gfx1100" "uniform-work-group-size"="true" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
