target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

define protected amdgpu_kernel void @"integer"(i64 %in, i64 %out) #0 "amdgpu-flat-work-group-size"="1,1024" {
start:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %in.1 = zext i32 %t to i64
  %in.2 = mul i64 %in.1, 8
  %in.3 = add i64 %in.2, %in
  %out.1 = zext i32 %t to i64
  %out.2 = mul i64 %out.1, 20
  %out.3 = add i64 %out.2, %out
  %a = inttoptr i64 %in.3 to ptr addrspace(1)
  %a.1 = load <2 x i32>, ptr addrspace(1) %a, align 8
  %a.2 = extractelement <2 x i32> %a.1, i32 0
  %a.3 = extractelement <2 x i32> %a.1, i32 1
  %r0 = call i32 @llvm.abs(i32 %a.2, i1 false)
  %r0.1 = call i32 @llvm.abs(i32 %a.3, i1 false)
  %r0.2 = call i32 @llvm.umax(i32 %r0.1, i32 1)
  %r0.3 = udiv i32 %r0, %r0.2
  %r0.4 = xor i32 %a.2, %a.3
  %r0.5 = ashr i32 %r0.4, 31
  %r0.6 = xor i32 %r0.3, %r0.5
  %r0.7 = sub i32 %r0.6, %r0.5
  %r1 = call i32 @llvm.abs(i32 %a.2, i1 false)
  %r1.1 = call i32 @llvm.abs(i32 %a.3, i1 false)
  %r1.2 = call i32 @llvm.umax(i32 %r1.1, i32 1)
  %r1.3 = urem i32 %r1, %r1.2
  %r1.4 = ashr i32 %a.2, 31
  %r1.5 = xor i32 %r1.3, %r1.4
  %r1.6 = sub i32 %r1.5, %r1.4
  %r2 = sext i32 %a.2 to i64
  %r2.1 = sext i32 %a.3 to i64
  %r2.2 = mul i64 %r2, %r2.1
  %r2.3 = lshr i64 %r2.2, 32
  %r2.4 = trunc i64 %r2.3 to i32
  %r3 = call i32 @llvm.ssub.sat(i32 %a.2, i32 %a.3)
  %r4 = call i32 @llvm.amdgcn.sudot4(i1 true, i32 %a.2, i1 false, i32 %a.3, i32 1, i1 false)
  %st = inttoptr i64 %out.3 to ptr addrspace(1)
  store i32 %r0.7, ptr addrspace(1) %st, align 4
  %st.1 = inttoptr i64 %out.3 to ptr addrspace(1)
  %st.2 = getelementptr i8, ptr addrspace(1) %st.1, i64 4
  store i32 %r1.6, ptr addrspace(1) %st.2, align 4
  %st.3 = inttoptr i64 %out.3 to ptr addrspace(1)
  %st.4 = getelementptr i8, ptr addrspace(1) %st.3, i64 8
  store i32 %r2.4, ptr addrspace(1) %st.4, align 4
  %st.5 = inttoptr i64 %out.3 to ptr addrspace(1)
  %st.6 = getelementptr i8, ptr addrspace(1) %st.5, i64 12
  store i32 %r3, ptr addrspace(1) %st.6, align 4
  %st.7 = inttoptr i64 %out.3 to ptr addrspace(1)
  %st.8 = getelementptr i8, ptr addrspace(1) %st.7, i64 16
  store i32 %r4, ptr addrspace(1) %st.8, align 4
  ret void
}

attributes #0 = { convergent nounwind "target-cpu"="gfx1100" "uniform-work-group-size"="true" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
