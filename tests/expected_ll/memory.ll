target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

@"table" = external addrspace(1) global [16 x i8], align 4

define protected amdgpu_kernel void @"memory"(i64 %in, i64 %out) #0 "amdgpu-flat-work-group-size"="1,1024" {
start:
  %cell = alloca [2 x i32], align 8, addrspace(5)
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %in.1 = zext i32 %t to i64
  %in.2 = mul i64 %in.1, 8
  %in.3 = add i64 %in.2, %in
  %out.1 = zext i32 %t to i64
  %out.2 = mul i64 %out.1, 16
  %out.3 = add i64 %out.2, %out
  %a = inttoptr i64 %in.3 to ptr addrspace(1)
  %a.1 = load <2 x i32>, ptr addrspace(1) %a, align 8
  %a.2 = extractelement <2 x i32> %a.1, i32 0
  %a.3 = extractelement <2 x i32> %a.1, i32 1
  %st = insertelement <2 x i32> poison, i32 %a.2, i32 0
  %st.1 = insertelement <2 x i32> %st, i32 %a.3, i32 1
  store <2 x i32> %st.1, ptr addrspace(5) %cell, align 8
  %r0 = load i8, ptr addrspace(5) %cell, align 1
  %r0.1 = sext i8 %r0 to i32
  %r1 = getelementptr i8, ptr addrspace(5) %cell, i32 2
  %r1.1 = load i16, ptr addrspace(5) %r1, align 2
  %r1.2 = zext i16 %r1.1 to i32
  %r2 = add i32 %t, 1
  %r2.1 = sext i32 %r2 to i64
  %r2.2 = mul i64 %r2.1, 4
  %r2.3 = getelementptr i8, ptr addrspace(1) @"table", i64 %r2.2
  %r2.4 = load i32, ptr addrspace(1) %r2.3, align 4
  %r3 = inttoptr i64 %in.3 to ptr addrspace(1)
  %r3.1 = getelementptr i8, ptr addrspace(1) %r3, i64 4
  %r3.2 = load atomic volatile i32, ptr addrspace(1) %r3.1 monotonic, align 4
  %st.2 = inttoptr i64 %out.3 to ptr addrspace(1)
  store i32 %r0.1, ptr addrspace(1) %st.2, align 4
  %st.3 = inttoptr i64 %out.3 to ptr addrspace(1)
  %st.4 = getelementptr i8, ptr addrspace(1) %st.3, i64 4
  store i32 %r1.2, ptr addrspace(1) %st.4, align 4
  %st.5 = inttoptr i64 %out.3 to ptr addrspace(1)
  %st.6 = getelementptr i8, ptr addrspace(1) %st.5, i64 8
  store i32 %r2.4, ptr addrspace(1) %st.6, align 4
  %st.7 = inttoptr i64 %out.3 to ptr addrspace(1)
  %st.8 = getelementptr i8, ptr addrspace(1) %st.7, i64 12
  store i32 %r3.2, ptr addrspace(1) %st.8, align 4
  ret void
}

attributes #0 = { convergent nounwind "target-cpu"="gfx1100" "uniform-work-group-size"="true" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
