target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

define protected amdgpu_kernel void @"approximate"(i64 %inputs, i64 %results) #0 "amdgpu-flat-work-group-size"="1,1024" {
start:
  %a = inttoptr i64 %inputs to ptr addrspace(1)
  %a.1 = load <4 x i32>, ptr addrspace(1) %a, align 16
  %a.2 = extractelement <4 x i32> %a.1, i32 0
  %a.3 = extractelement <4 x i32> %a.1, i32 1
  %a.4 = extractelement <4 x i32> %a.1, i32 2
  %a.5 = extractelement <4 x i32> %a.1, i32 3
  %r = bitcast i32 %a.3 to float
  %r.1 = call float @llvm.amdgcn.rcp(float %r)
  %st = inttoptr i64 %results to ptr addrspace(1)
  store float %r.1, ptr addrspace(1) %st, align 4
  %r.2 = bitcast i32 %a.2 to float
  %r.3 = bitcast i32 %a.3 to float
  %r.4 = call float @llvm.fabs(float %r.3)
  %r.5 = fcmp olt float %r.4, 0x3810000000000000
  %r.6 = select i1 %r.5, float 0x4170000000000000, float 0x3FF0000000000000
  %r.7 = fmul float %r.2, %r.6
  %r.8 = select i1 %r.5, float 0x4170000000000000, float 0x3FF0000000000000
  %r.9 = fmul float %r.3, %r.8
  %r.10 = call float @llvm.amdgcn.rcp(float %r.9)
  %r.11 = fmul float %r.7, %r.10
  %st.1 = inttoptr i64 %results to ptr addrspace(1)
  %st.2 = getelementptr i8, ptr addrspace(1) %st.1, i64 4
  store float %r.11, ptr addrspace(1) %st.2, align 4
  %r.12 = bitcast i32 %a.4 to float
  %r.13 = bitcast i32 %a.4 to float
  %r.14 = fdiv float %r.12, %r.13, !fpmath !{float 2.5}
  %st.3 = inttoptr i64 %results to ptr addrspace(1)
  %st.4 = getelementptr i8, ptr addrspace(1) %st.3, i64 8
  store float %r.14, ptr addrspace(1) %st.4, align 4
  %r.15 = bitcast i32 %a.4 to float
  %r.16 = call float @llvm.fabs(float %r.15)
  %r.17 = fcmp olt float %r.16, 0x3810000000000000
  %r.18 = select i1 %r.17, float 0x4170000000000000, float 0x3FF0000000000000
  %r.19 = fmul float %r.15, %r.18
  %r.20 = call float @llvm.amdgcn.rsq(float %r.19)
  %r.21 = select i1 %r.17, float 0x40B0000000000000, float 0x3FF0000000000000
  %r.22 = fmul float %r.20, %r.21
  %st.5 = inttoptr i64 %results to ptr addrspace(1)
  %st.6 = getelementptr i8, ptr addrspace(1) %st.5, i64 12
  store float %r.22, ptr addrspace(1) %st.6, align 4
  %r.23 = bitcast i32 %a.4 to float
  %r.24 = call float @llvm.amdgcn.sqrt(float %r.23)
  %st.7 = inttoptr i64 %results to ptr addrspace(1)
  %st.8 = getelementptr i8, ptr addrspace(1) %st.7, i64 16
  store float %r.24, ptr addrspace(1) %st.8, align 4
  %r.25 = bitcast i32 %a.4 to float
  %r.26 = call float @llvm.log2(float %r.25)
  %st.9 = inttoptr i64 %results to ptr addrspace(1)
  %st.10 = getelementptr i8, ptr addrspace(1) %st.9, i64 20
  store float %r.26, ptr addrspace(1) %st.10, align 4
  %r.27 = bitcast i32 %a.5 to float
  %r.28 = call float @llvm.exp2(float %r.27)
  %st.11 = inttoptr i64 %results to ptr addrspace(1)
  %st.12 = getelementptr i8, ptr addrspace(1) %st.11, i64 24
  store float %r.28, ptr addrspace(1) %st.12, align 4
  %r.29 = bitcast i32 %a.2 to float
  %r.30 = fmul float %r.29, 0x3FC45F3060000000
  %r.31 = call float @llvm.amdgcn.sin(float %r.30)
  %st.13 = inttoptr i64 %results to ptr addrspace(1)
  %st.14 = getelementptr i8, ptr addrspace(1) %st.13, i64 28
  store float %r.31, ptr addrspace(1) %st.14, align 4
  %r.32 = bitcast i32 %a.3 to float
  %r.33 = fmul float %r.32, 0x3FC45F3060000000
  %r.34 = call float @llvm.amdgcn.cos(float %r.33)
  %st.15 = inttoptr i64 %results to ptr addrspace(1)
  %st.16 = getelementptr i8, ptr addrspace(1) %st.15, i64 32
  store float %r.34, ptr addrspace(1) %st.16, align 4
  %r.35 = bitcast i32 %a.2 to float
  %r.36 = fmul float %r.35, 0x4007154760000000
  %r.37 = call float @llvm.amdgcn.exp2(float %r.36)
  %r.38 = fadd float %r.37, 0x3FF0000000000000
  %r.39 = call float @llvm.amdgcn.rcp(float %r.38)
  %r.40 = call float @llvm.fma(float %r.39, float 0xC000000000000000, float 0x3FF0000000000000)
  %r.41 = call float @llvm.fabs(float %r.35)
  %r.42 = fcmp olt float %r.41, 0x3F80000000000000
  %r.43 = select i1 %r.42, float %r.35, float %r.40
  %st.17 = inttoptr i64 %results to ptr addrspace(1)
  %st.18 = getelementptr i8, ptr addrspace(1) %st.17, i64 36
  store float %r.43, ptr addrspace(1) %st.18, align 4
  ret void
}

attributes #0 = { convergent nounwind "target-cpu"="gfx1100" "uniform-work-group-size"="true" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
