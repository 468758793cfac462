target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

define protected amdgpu_kernel void @"convert"(i64 %inputs, i64 %results) #0 "amdgpu-flat-work-group-size"="1,1024" {
start:
  %a = inttoptr i64 %inputs to ptr addrspace(1)
  %a.1 = load <4 x i32>, ptr addrspace(1) %a, align 16
  %a.2 = extractelement <4 x i32> %a.1, i32 0
  %a.3 = extractelement <4 x i32> %a.1, i32 1
  %a.4 = extractelement <4 x i32> %a.1, i32 2
  %a.5 = extractelement <4 x i32> %a.1, i32 3
  %r = bitcast i32 %a.2 to float
  %r.1 = call float @llvm.roundeven(float %r)
  %r.2 = call float asm "", "=v,0"(float %r.1) nounwind willreturn memory(none)
  %r.3 = fptosi float %r.2 to i32
  %st = inttoptr i64 %results to ptr addrspace(1)
  store i32 %r.3, ptr addrspace(1) %st, align 4
  %r.4 = bitcast i32 %a.2 to float
  %r.5 = call float @llvm.floor(float %r.4)
  %r.6 = call float asm "", "=v,0"(float %r.5) nounwind willreturn memory(none)
  %r.7 = fptosi float %r.6 to i32
  %r.8 = call i32 @llvm.smax(i32 %r.7, i32 -128)
  %r.9 = call i32 @llvm.smin(i32 %r.8, i32 127)
  %r.10 = trunc i32 %r.9 to i8
  %r.11 = sext i8 %r.10 to i32
  %st.1 = inttoptr i64 %results to ptr addrspace(1)
  %st.2 = getelementptr i8, ptr addrspace(1) %st.1, i64 4
  store i32 %r.11, ptr addrspace(1) %st.2, align 4
  %r.12 = bitcast i32 %a.3 to float
  %r.13 = call float asm "", "=v,0"(float %r.12) nounwind willreturn memory(none)
  %r.14 = fptosi float %r.13 to i32
  %st.3 = inttoptr i64 %results to ptr addrspace(1)
  %st.4 = getelementptr i8, ptr addrspace(1) %st.3, i64 8
  store i32 %r.14, ptr addrspace(1) %st.4, align 4
  %r.15 = bitcast i32 %a.4 to float
  %r.16 = call float asm "", "=v,0"(float %r.15) nounwind willreturn memory(none)
  %r.17 = fptoui float %r.16 to i32
  %st.5 = inttoptr i64 %results to ptr addrspace(1)
  %st.6 = getelementptr i8, ptr addrspace(1) %st.5, i64 12
  store i32 %r.17, ptr addrspace(1) %st.6, align 4
  %r.18 = sitofp i32 %a.5 to float
  %st.7 = inttoptr i64 %results to ptr addrspace(1)
  %st.8 = getelementptr i8, ptr addrspace(1) %st.7, i64 16
  store float %r.18, ptr addrspace(1) %st.8, align 4
  %r.19 = call i32 @llvm.abs(i32 %a.5, i1 false)
  %r.20 = or i32 %r.19, 1
  %r.21 = call i32 @llvm.ctlz(i32 %r.20, i1 false)
  %r.22 = lshr i32 255, %r.21
  %r.23 = and i32 %r.19, %r.22
  %r.24 = xor i32 %r.19, %r.23
  %r.25 = uitofp i32 %r.24 to float
  %r.26 = bitcast float %r.25 to i32
  %r.27 = icmp ne i32 %r.23, 0
  %r.28 = icmp slt i32 %a.5, 0
  %r.29 = xor i1 %r.28, true
  %r.30 = and i1 %r.27, %r.29
  %r.31 = zext i1 %r.30 to i32
  %r.32 = add i32 %r.26, %r.31
  %r.33 = zext i1 %r.28 to i32
  %r.34 = shl i32 %r.33, 31
  %r.35 = or i32 %r.32, %r.34
  %r.36 = bitcast i32 %r.35 to float
  %st.9 = inttoptr i64 %results to ptr addrspace(1)
  %st.10 = getelementptr i8, ptr addrspace(1) %st.9, i64 20
  store float %r.36, ptr addrspace(1) %st.10, align 4
  %r.37 = call i32 @llvm.smax(i32 %a.5, i32 -32768)
  %r.38 = call i32 @llvm.smin(i32 %r.37, i32 32767)
  %r.39 = trunc i32 %r.38 to i16
  %r.40 = sext i16 %r.39 to i32
  %st.11 = inttoptr i64 %results to ptr addrspace(1)
  %st.12 = getelementptr i8, ptr addrspace(1) %st.11, i64 24
  store i32 %r.40, ptr addrspace(1) %st.12, align 4
  %r.41 = bitcast i32 %a.2 to float
  %r.42 = bitcast i32 %a.3 to float
  %r.43 = fptrunc float %r.42 to half
  %r.44 = fptrunc float %r.41 to half
  %r.45 = insertelement <2 x half> poison, half %r.43, i32 0
  %r.46 = insertelement <2 x half> %r.45, half %r.44, i32 1
  %r.47 = bitcast <2 x half> %r.46 to <2 x i16>
  %r.48 = and <2 x i16> %r.47, <i16 32767, i16 32767>
  %r.49 = icmp eq <2 x i16> %r.48, <i16 31744, i16 31744>
  %r.50 = sub <2 x i16> %r.47, <i16 1, i16 1>
  %r.51 = select <2 x i1> %r.49, <2 x i16> %r.50, <2 x i16> %r.47
  %st.13 = inttoptr i64 %results to ptr addrspace(1)
  %st.14 = getelementptr i8, ptr addrspace(1) %st.13, i64 28
  %st.15 = bitcast <2 x i16> %r.51 to i32
  store i32 %st.15, ptr addrspace(1) %st.14, align 4
  %r.52 = bitcast i32 %a.2 to float
  %r.53 = bitcast i32 %a.3 to float
  %r.54 = call i1 @llvm.is.fpclass(float %r.53, i32 124)
  %r.55 = select i1 %r.54, float 0x0000000000000000, float %r.53
  %r.56 = call i1 @llvm.is.fpclass(float %r.52, i32 124)
  %r.57 = select i1 %r.56, float 0x0000000000000000, float %r.52
  %r.58 = insertelement <2 x float> poison, float %r.55, i32 0
  %r.59 = insertelement <2 x float> %r.58, float %r.57, i32 1
  %r.60 = extractelement <2 x float> %r.59, i32 0
  %r.61 = extractelement <2 x float> %r.59, i32 1
  %r.62 = bitcast float %r.60 to i32
  %r.63 = fcmp uno float %r.60, %r.60
  %r.64 = select i1 %r.63, i32 2147483647, i32 %r.62
  %r.65 = bitcast float %r.61 to i32
  %r.66 = fcmp uno float %r.61, %r.61
  %r.67 = select i1 %r.66, i32 2147483647, i32 %r.65
  %r.68 = insertelement <2 x i32> poison, i32 %r.64, i32 0
  %r.69 = insertelement <2 x i32> %r.68, i32 %r.67, i32 1
  %r.70 = extractelement <2 x i32> %r.69, i32 0
  %r.71 = extractelement <2 x i32> %r.69, i32 1
  %r.72 = lshr i32 %r.70, 16
  %r.73 = trunc i32 %r.72 to i16
  %r.74 = lshr i32 %r.71, 16
  %r.75 = trunc i32 %r.74 to i16
  %r.76 = insertelement <2 x i16> poison, i16 %r.73, i32 0
  %r.77 = insertelement <2 x i16> %r.76, i16 %r.75, i32 1
  %r.78 = bitcast <2 x i16> %r.77 to i32
  %st.16 = inttoptr i64 %results to ptr addrspace(1)
  %st.17 = getelementptr i8, ptr addrspace(1) %st.16, i64 32
  store i32 %r.78, ptr addrspace(1) %st.17, align 4
  %r.79 = bitcast i32 %a.3 to float
  %r.80 = fcmp uno float %r.79, %r.79
  %r.81 = add i32 %a.3, 4096
  %r.82 = select i1 %r.80, i32 2147483647, i32 %r.81
  %r.83 = and i32 %r.82, -8192
  %st.18 = inttoptr i64 %results to ptr addrspace(1)
  %st.19 = getelementptr i8, ptr addrspace(1) %st.18, i64 36
  store i32 %r.83, ptr addrspace(1) %st.19, align 4
  %r.84 = call i32 @llvm.smax(i32 %a.5, i32 0)
  %r.85 = call i32 @llvm.smin(i32 %r.84, i32 255)
  %r.86 = and i32 %r.85, 255
  %r.87 = shl i32 %a.5, 8
  %r.88 = or i32 %r.87, %r.86
  %r.89 = call i32 @llvm.smax(i32 %a.2, i32 0)
  %r.90 = call i32 @llvm.smin(i32 %r.89, i32 255)
  %r.91 = and i32 %r.90, 255
  %r.92 = shl i32 %r.88, 8
  %r.93 = or i32 %r.92, %r.91
  %st.20 = inttoptr i64 %results to ptr addrspace(1)
  %st.21 = getelementptr i8, ptr addrspace(1) %st.20, i64 40
  store i32 %r.93, ptr addrspace(1) %st.21, align 4
  ret void
}

attributes #0 = { convergent nounwind "target-cpu"="gfx1100" "uniform-work-group-size"="true" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
