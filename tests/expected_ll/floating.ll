target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

define protected amdgpu_kernel void @"floating"(i64 %inputs, i64 %results) #0 "amdgpu-flat-work-group-size"="1,1024" {
start:
  %a = inttoptr i64 %inputs to ptr addrspace(1)
  %a.1 = load <4 x i32>, ptr addrspace(1) %a, align 16
  %a.2 = extractelement <4 x i32> %a.1, i32 0
  %a.3 = extractelement <4 x i32> %a.1, i32 1
  %a.4 = extractelement <4 x i32> %a.1, i32 2
  %a.5 = extractelement <4 x i32> %a.1, i32 3
  %r = bitcast i32 %a.2 to float
  %r.1 = bitcast i32 %a.3 to float
  %r.2 = fadd float %r, %r.1
  %st = inttoptr i64 %results to ptr addrspace(1)
  store float %r.2, ptr addrspace(1) %st, align 4
  %r.3 = bitcast i32 %a.2 to float
  %r.4 = bitcast i32 %a.3 to float
  call void @llvm.amdgcn.s.setreg(i32 6145, i32 1) nomerge memory(inaccessiblemem: readwrite)
  %r.5 = call float asm sideeffect "", "=v,0"(float %r.4) nomerge memory(inaccessiblemem: readwrite)
  %r.6 = call float asm sideeffect "", "=v,0"(float %r.3) nomerge memory(inaccessiblemem: readwrite)
  %r.7 = fadd float %r.6, %r.5
  %r.8 = call float asm sideeffect "", "=v,0"(float %r.7) nomerge memory(inaccessiblemem: readwrite)
  %st.1 = inttoptr i64 %results to ptr addrspace(1)
  %st.2 = getelementptr i8, ptr addrspace(1) %st.1, i64 4
  store float %r.8, ptr addrspace(1) %st.2, align 4
  %r.9 = bitcast i32 %a.2 to float
  %r.10 = bitcast i32 %a.3 to float
  call void @llvm.amdgcn.s.setreg(i32 6145, i32 3) nomerge memory(inaccessiblemem: readwrite)
  %r.11 = call float asm sideeffect "", "=v,0"(float %r.10) nomerge memory(inaccessiblemem: readwrite)
  %r.12 = call float asm sideeffect "", "=v,0"(float %r.9) nomerge memory(inaccessiblemem: readwrite)
  %r.13 = fsub float %r.12, %r.11
  %r.14 = call float asm sideeffect "", "=v,0"(float %r.13) nomerge memory(inaccessiblemem: readwrite)
  %st.3 = inttoptr i64 %results to ptr addrspace(1)
  %st.4 = getelementptr i8, ptr addrspace(1) %st.3, i64 8
  store float %r.14, ptr addrspace(1) %st.4, align 4
  %r.15 = bitcast i32 %a.2 to float
  %r.16 = bitcast i32 %a.2 to float
  call void @llvm.amdgcn.s.setreg(i32 6145, i32 2) nomerge memory(inaccessiblemem: readwrite)
  %r.17 = call float asm sideeffect "", "=v,0"(float %r.16) nomerge memory(inaccessiblemem: readwrite)
  %r.18 = call float asm sideeffect "", "=v,0"(float %r.15) nomerge memory(inaccessiblemem: readwrite)
  %r.19 = fsub float %r.18, %r.17
  %r.20 = call float asm sideeffect "", "=v,0"(float %r.19) nomerge memory(inaccessiblemem: readwrite)
  call void @llvm.amdgcn.s.setreg(i32 6145, i32 0) nomerge memory(inaccessiblemem: readwrite)
  %st.5 = inttoptr i64 %results to ptr addrspace(1)
  %st.6 = getelementptr i8, ptr addrspace(1) %st.5, i64 12
  store float %r.20, ptr addrspace(1) %st.6, align 4
  %r.21 = bitcast i32 %a.2 to float
  %r.22 = bitcast i32 %a.4 to float
  %r.23 = fdiv float %r.21, %r.22
  %st.7 = inttoptr i64 %results to ptr addrspace(1)
  %st.8 = getelementptr i8, ptr addrspace(1) %st.7, i64 16
  store float %r.23, ptr addrspace(1) %st.8, align 4
  %r.24 = bitcast i32 %a.2 to float
  %r.25 = bitcast i32 %a.4 to float
  %r.26 = fdiv float %r.24, %r.25
  %r.27 = call { float, i32 } @llvm.frexp(float %r.24)
  %r.28 = extractvalue { float, i32 } %r.27, 0
  %r.29 = extractvalue { float, i32 } %r.27, 1
  %r.30 = call { float, i32 } @llvm.frexp(float %r.25)
  %r.31 = extractvalue { float, i32 } %r.30, 0
  %r.32 = extractvalue { float, i32 } %r.30, 1
  %r.33 = sub i32 %r.32, %r.29
  %r.34 = call float @llvm.ldexp(float %r.26, i32 %r.33)
  %r.35 = fneg float %r.34
  %r.36 = call float @llvm.fma(float %r.35, float %r.31, float %r.28)
  %r.37 = fmul float %r.36, %r.31
  %r.38 = call i1 @llvm.is.fpclass(float %r.24, i32 408)
  %r.39 = select i1 %r.38, float %r.37, float 0x0000000000000000
  %r.40 = call i1 @llvm.is.fpclass(float %r.25, i32 408)
  %r.41 = select i1 %r.40, float %r.39, float 0x0000000000000000
  %r.42 = fcmp ogt float %r.41, 0x0000000000000000
  %r.43 = fcmp olt float %r.41, 0x0000000000000000
  %r.44 = bitcast float %r.26 to i32
  %r.45 = icmp slt i32 %r.44, 0
  %r.46 = select i1 %r.45, i1 %r.42, i1 %r.43
  %r.47 = zext i1 %r.46 to i32
  %r.48 = sub i32 %r.44, %r.47
  %r.49 = bitcast i32 %r.48 to float
  %st.9 = inttoptr i64 %results to ptr addrspace(1)
  %st.10 = getelementptr i8, ptr addrspace(1) %st.9, i64 20
  store float %r.49, ptr addrspace(1) %st.10, align 4
  %r.50 = bitcast i32 %a.4 to float
  %r.51 = bitcast i32 %a.5 to float
  %r.52 = fmul contract float %r.50, %r.51
  %st.11 = inttoptr i64 %results to ptr addrspace(1)
  %st.12 = getelementptr i8, ptr addrspace(1) %st.11, i64 24
  store float %r.52, ptr addrspace(1) %st.12, align 4
  %r.53 = bitcast i32 %a.4 to float
  %r.54 = bitcast i32 %a.5 to float
  call void @llvm.amdgcn.sched.barrier(i32 0) nomerge memory(inaccessiblemem: readwrite)
  call void @llvm.amdgcn.s.setreg(i32 6401, i32 12) nomerge memory(inaccessiblemem: readwrite)
  call void @llvm.amdgcn.sched.barrier(i32 0) nomerge memory(inaccessiblemem: readwrite)
  %r.55 = call float asm sideeffect "", "=v,0"(float %r.54) nomerge memory(inaccessiblemem: readwrite)
  %r.56 = call float asm sideeffect "", "=v,0"(float %r.53) nomerge memory(inaccessiblemem: readwrite)
  %r.57 = fmul contract float %r.56, %r.55
  %r.58 = call float asm sideeffect "", "=v,0"(float %r.57) nomerge memory(inaccessiblemem: readwrite)
  call void @llvm.amdgcn.sched.barrier(i32 0) nomerge memory(inaccessiblemem: readwrite)
  call void @llvm.amdgcn.s.setreg(i32 6401, i32 15) nomerge memory(inaccessiblemem: readwrite)
  call void @llvm.amdgcn.sched.barrier(i32 0) nomerge memory(inaccessiblemem: readwrite)
  %st.13 = inttoptr i64 %results to ptr addrspace(1)
  %st.14 = getelementptr i8, ptr addrspace(1) %st.13, i64 28
  store float %r.58, ptr addrspace(1) %st.14, align 4
  %r.59 = bitcast i32 %a.4 to float
  %r.60 = bitcast i32 %a.4 to float
  %r.61 = bitcast i32 %a.2 to float
  %r.62 = call float @llvm.fma(float %r.59, float %r.60, float %r.61)
  %r.63 = call float @llvm.maximumnum(float %r.62, float 0x0000000000000000)
  %r.64 = call float @llvm.minimumnum(float %r.63, float 0x3FF0000000000000)
  %st.15 = inttoptr i64 %results to ptr addrspace(1)
  %st.16 = getelementptr i8, ptr addrspace(1) %st.15, i64 32
  store float %r.64, ptr addrspace(1) %st.16, align 4
  %r.65 = bitcast i32 %a.4 to float
  %r.66 = call float @llvm.minimumnum(float %r.65, float 0x7FF0000020000000)
  %st.17 = inttoptr i64 %results to ptr addrspace(1)
  %st.18 = getelementptr i8, ptr addrspace(1) %st.17, i64 36
  store float %r.66, ptr addrspace(1) %st.18, align 4
  %wide = bitcast i32 %a.4 to float
  %wide.1 = fpext float %wide to double
  %wide.2 = call double @llvm.sqrt(double %wide.1)
  %wide.3 = call double asm "", "=v,0"(double %wide.2) nounwind willreturn memory(none)
  %r.67 = fptrunc double %wide.3 to float
  %r.68 = fpext float %r.67 to double
  %r.69 = fcmp olt double %r.68, %wide.3
  %r.70 = fcmp ogt double %r.68, %wide.3
  %r.71 = bitcast float %r.67 to i32
  %r.72 = icmp slt i32 %r.71, 0
  %r.73 = select i1 %r.72, i32 -1, i32 1
  %r.74 = add i32 %r.71, %r.73
  %r.75 = select i1 %r.69, i32 %r.74, i32 %r.71
  %r.76 = bitcast i32 %r.75 to float
  %st.19 = inttoptr i64 %results to ptr addrspace(1)
  %st.20 = getelementptr i8, ptr addrspace(1) %st.19, i64 40
  store float %r.76, ptr addrspace(1) %st.20, align 4
  ret void
}

attributes #0 = { convergent nounwind "target-cpu"="gfx1100" "uniform-work-group-size"="true" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
