target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

define protected amdgpu_kernel void @"carry"(i64 %in, i64 %out) #0 "amdgpu-flat-work-group-size"="1,1024" {
start:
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
  %r0 = call i32 asm "", "=v,0"(i32 %a.2) nounwind willreturn memory(none)
  %r0.1 = call i32 asm "", "=v,0"(i32 %a.3) nounwind willreturn memory(none)
  %r0.2 = call { i32, i1 } @llvm.uadd.with.overflow(i32 %r0, i32 %r0.1)
  %r0.3 = extractvalue { i32, i1 } %r0.2, 0
  %r0.4 = extractvalue { i32, i1 } %r0.2, 1
  %r1 = call { i32, i1 } @llvm.uadd.with.overflow(i32 %a.3, i32 %a.2)
  %r1.1 = extractvalue { i32, i1 } %r1, 0
  %r1.2 = extractvalue { i32, i1 } %r1, 1
  %r1.3 = zext i1 %r0.4 to i32
  %r1.4 = call { i32, i1 } @llvm.uadd.with.overflow(i32 %r1.1, i32 %r1.3)
  %r1.5 = extractvalue { i32, i1 } %r1.4, 0
  %r1.6 = extractvalue { i32, i1 } %r1.4, 1
  %r1.7 = or i1 %r1.2, %r1.6
  %r2 = call i32 asm "", "=v,0"(i32 %a.2) nounwind willreturn memory(none)
  %r2.1 = call i32 asm "", "=v,0"(i32 %a.3) nounwind willreturn memory(none)
  %r2.2 = call { i32, i1 } @llvm.usub.with.overflow(i32 %r2, i32 %r2.1)
  %r2.3 = extractvalue { i32, i1 } %r2.2, 0
  %r2.4 = extractvalue { i32, i1 } %r2.2, 1
  %r2.5 = xor i1 %r2.4, true
  %r3 = call { i32, i1 } @llvm.usub.with.overflow(i32 %a.3, i32 %a.2)
  %r3.1 = extractvalue { i32, i1 } %r3, 0
  %r3.2 = extractvalue { i32, i1 } %r3, 1
  %r3.3 = xor i1 %r2.5, true
  %r3.4 = zext i1 %r3.3 to i32
  %r3.5 = call { i32, i1 } @llvm.usub.with.overflow(i32 %r3.1, i32 %r3.4)
  %r3.6 = extractvalue { i32, i1 } %r3.5, 0
  %r3.7 = extractvalue { i32, i1 } %r3.5, 1
  %r3.8 = or i1 %r3.2, %r3.7
  %st = inttoptr i64 %out.3 to ptr addrspace(1)
  store i32 %r0.3, ptr addrspace(1) %st, align 4
  %st.1 = inttoptr i64 %out.3 to ptr addrspace(1)
  %st.2 = getelementptr i8, ptr addrspace(1) %st.1, i64 4
  store i32 %r1.5, ptr addrspace(1) %st.2, align 4
  %st.3 = inttoptr i64 %out.3 to ptr addrspace(1)
  %st.4 = getelementptr i8, ptr addrspace(1) %st.3, i64 8
  store i32 %r2.3, ptr addrspace(1) %st.4, align 4
  %st.5 = inttoptr i64 %out.3 to ptr addrspace(1)
  %st.6 = getelementptr i8, ptr addrspace(1) %st.5, i64 12
  store i32 %r3.6, ptr addrspace(1) %st.6, align 4
  ret void
}

attributes #0 = { convergent nounwind "target-cpu"="gfx1100" "uniform-work-group-size"="true" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
