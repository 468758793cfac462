target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

define protected amdgpu_kernel void @"half"(i64 %inputs, i64 %results) #0 "amdgpu-flat-work-group-size"="1,1024" {
start:
  %a = inttoptr i64 %inputs to ptr addrspace(1)
  %a.1 = load <4 x i32>, ptr addrspace(1) %a, align 16
  %a.2 = extractelement <4 x i32> %a.1, i32 0
  %a.3 = extractelement <4 x i32> %a.1, i32 1
  %a.4 = extractelement <4 x i32> %a.1, i32 2
  %a.5 = extractelement <4 x i32> %a.1, i32 3
  %r = bitcast i32 %a.2 to <2 x half>
  %r.1 = bitcast i32 %a.3 to <2 x half>
  %r.2 = fadd contract <2 x half> %r, %r.1
  %st = inttoptr i64 %results to ptr addrspace(1)
  %st.1 = bitcast <2 x half> %r.2 to i32
  store i32 %st.1, ptr addrspace(1) %st, align 4
  %r.3 = bitcast i32 %a.2 to <2 x half>
  %r.4 = bitcast i32 %a.3 to <2 x half>
  %r.5 = fmul <2 x half> %r.3, %r.4
  %st.2 = inttoptr i64 %results to ptr addrspace(1)
  %st.3 = getelementptr i8, ptr addrspace(1) %st.2, i64 4
  %st.4 = bitcast <2 x half> %r.5 to i32
  store i32 %st.4, ptr addrspace(1) %st.3, align 4
  %r.6 = bitcast i32 %a.2 to <2 x half>
  %r.7 = bitcast i32 %a.3 to <2 x half>
  %r.8 = bitcast i32 %a.2 to <2 x i16>
  %r.9 = and <2 x i16> %r.8, <i16 -32768, i16 -32768>
  %r.10 = bitcast <2 x i16> %r.9 to <2 x half>
  %r.11 = call <2 x i1> @llvm.is.fpclass(<2 x half> %r.6, i32 144)
  %r.12 = select <2 x i1> %r.11, <2 x half> %r.10, <2 x half> %r.6
  %r.13 = bitcast i32 %a.3 to <2 x i16>
  %r.14 = and <2 x i16> %r.13, <i16 -32768, i16 -32768>
  %r.15 = bitcast <2 x i16> %r.14 to <2 x half>
  %r.16 = call <2 x i1> @llvm.is.fpclass(<2 x half> %r.7, i32 144)
  %r.17 = select <2 x i1> %r.16, <2 x half> %r.15, <2 x half> %r.7
  %r.18 = fmul <2 x half> %r.12, %r.17
  %r.19 = bitcast <2 x half> %r.18 to <2 x i16>
  %r.20 = and <2 x i16> %r.19, <i16 -32768, i16 -32768>
  %r.21 = bitcast <2 x i16> %r.20 to <2 x half>
  %r.22 = call <2 x i1> @llvm.is.fpclass(<2 x half> %r.18, i32 144)
  %r.23 = select <2 x i1> %r.22, <2 x half> %r.21, <2 x half> %r.18
  %r.24 = fadd <2 x half> %r.12, %r.12
  %r.25 = fmul <2 x half> %r.24, %r.17
  %r.26 = call <2 x half> @llvm.fabs(<2 x half> %r.25)
  %r.27 = fcmp olt <2 x half> %r.26, <half 0xH0800, half 0xH0800>
  %r.28 = call <2 x half> @llvm.copysign(<2 x half> <half 0xH0000, half 0xH0000>, <2 x half> %r.23)
  %r.29 = select <2 x i1> %r.27, <2 x half> %r.28, <2 x half> %r.23
  %st.5 = inttoptr i64 %results to ptr addrspace(1)
  %st.6 = getelementptr i8, ptr addrspace(1) %st.5, i64 8
  %st.7 = bitcast <2 x half> %r.29 to i32
  store i32 %st.7, ptr addrspace(1) %st.6, align 4
  %r.30 = bitcast i32 %a.2 to <2 x half>
  %r.31 = bitcast i32 %a.3 to <2 x half>
  %r.32 = bitcast i32 %a.2 to <2 x half>
  %r.33 = call <2 x half> @llvm.fma(<2 x half> %r.30, <2 x half> %r.31, <2 x half> %r.32)
  %r.34 = call <2 x i1> @llvm.is.fpclass(<2 x half> %r.33, i32 124)
  %r.35 = select <2 x i1> %r.34, <2 x half> <half 0xH0000, half 0xH0000>, <2 x half> %r.33
  %st.8 = inttoptr i64 %results to ptr addrspace(1)
  %st.9 = getelementptr i8, ptr addrspace(1) %st.8, i64 12
  %st.10 = bitcast <2 x half> %r.35 to i32
  store i32 %st.10, ptr addrspace(1) %st.9, align 4
  %r.36 = bitcast i32 %a.2 to <2 x half>
  %r.37 = bitcast i32 %a.3 to <2 x half>
  %r.38 = call <2 x half> @llvm.fabs(<2 x half> %r.36)
  %r.39 = call <2 x half> @llvm.fabs(<2 x half> %r.37)
  %r.40 = call <2 x half> @llvm.maximumnum(<2 x half> %r.38, <2 x half> %r.39)
  %r.41 = bitcast i32 %a.2 to <2 x i16>
  %r.42 = bitcast i32 %a.3 to <2 x i16>
  %r.43 = xor <2 x i16> %r.41, %r.42
  %r.44 = bitcast <2 x i16> %r.43 to <2 x half>
  %r.45 = call <2 x half> @llvm.copysign(<2 x half> %r.40, <2 x half> %r.44)
  %st.11 = inttoptr i64 %results to ptr addrspace(1)
  %st.12 = getelementptr i8, ptr addrspace(1) %st.11, i64 16
  %st.13 = bitcast <2 x half> %r.45 to i32
  store i32 %st.13, ptr addrspace(1) %st.12, align 4
  %r.46 = shl i32 %a.4, 16
  %r.47 = and i32 %a.4, -65536
  %r.48 = bitcast i32 %r.46 to float
  %r.49 = bitcast i32 %r.47 to float
  %r.50 = insertelement <2 x float> poison, float %r.48, i32 0
  %r.51 = insertelement <2 x float> %r.50, float %r.49, i32 1
  %r.52 = shl i32 %a.5, 16
  %r.53 = and i32 %a.5, -65536
  %r.54 = bitcast i32 %r.52 to float
  %r.55 = bitcast i32 %r.53 to float
  %r.56 = insertelement <2 x float> poison, float %r.54, i32 0
  %r.57 = insertelement <2 x float> %r.56, float %r.55, i32 1
  %r.58 = fmul <2 x float> %r.51, %r.57
  %r.59 = extractelement <2 x float> %r.58, i32 0
  %r.60 = extractelement <2 x float> %r.58, i32 1
  %r.61 = bitcast float %r.59 to i32
  %r.62 = lshr i32 %r.61, 16
  %r.63 = and i32 %r.62, 1
  %r.64 = add i32 %r.63, 32767
  %r.65 = fcmp uno float %r.59, %r.59
  %r.66 = add i32 %r.61, %r.64
  %r.67 = select i1 %r.65, i32 2147483647, i32 %r.66
  %r.68 = bitcast float %r.60 to i32
  %r.69 = lshr i32 %r.68, 16
  %r.70 = and i32 %r.69, 1
  %r.71 = add i32 %r.70, 32767
  %r.72 = fcmp uno float %r.60, %r.60
  %r.73 = add i32 %r.68, %r.71
  %r.74 = select i1 %r.72, i32 2147483647, i32 %r.73
  %r.75 = insertelement <2 x i32> poison, i32 %r.67, i32 0
  %r.76 = insertelement <2 x i32> %r.75, i32 %r.74, i32 1
  %r.77 = extractelement <2 x i32> %r.76, i32 0
  %r.78 = extractelement <2 x i32> %r.76, i32 1
  %r.79 = lshr i32 %r.77, 16
  %r.80 = trunc i32 %r.79 to i16
  %r.81 = lshr i32 %r.78, 16
  %r.82 = trunc i32 %r.81 to i16
  %r.83 = insertelement <2 x i16> poison, i16 %r.80, i32 0
  %r.84 = insertelement <2 x i16> %r.83, i16 %r.82, i32 1
  %r.85 = bitcast <2 x i16> %r.84 to i32
  %st.14 = inttoptr i64 %results to ptr addrspace(1)
  %st.15 = getelementptr i8, ptr addrspace(1) %st.14, i64 20
  store i32 %r.85, ptr addrspace(1) %st.15, align 4
  %r.86 = shl i32 %a.4, 16
  %r.87 = and i32 %a.4, -65536
  %r.88 = bitcast i32 %r.86 to float
  %r.89 = bitcast i32 %r.87 to float
  %r.90 = insertelement <2 x float> poison, float %r.88, i32 0
  %r.91 = insertelement <2 x float> %r.90, float %r.89, i32 1
  %r.92 = shl i32 %a.5, 16
  %r.93 = and i32 %a.5, -65536
  %r.94 = bitcast i32 %r.92 to float
  %r.95 = bitcast i32 %r.93 to float
  %r.96 = insertelement <2 x float> poison, float %r.94, i32 0
  %r.97 = insertelement <2 x float> %r.96, float %r.95, i32 1
  call void @llvm.amdgcn.s.setreg(i32 6145, i32 2) nomerge memory(inaccessiblemem: readwrite)
  %r.98 = call <2 x float> asm sideeffect "", "=v,0"(<2 x float> %r.97) nomerge memory(inaccessiblemem: readwrite)
  %r.99 = call <2 x float> asm sideeffect "", "=v,0"(<2 x float> <float 0x3FF0000000000000, float 0x39B0000000000000>) nomerge memory(inaccessiblemem: readwrite)
  %r.100 = call <2 x float> asm sideeffect "", "=v,0"(<2 x float> %r.91) nomerge memory(inaccessiblemem: readwrite)
  %r.101 = call <2 x float> @llvm.fma(<2 x float> %r.100, <2 x float> %r.98, <2 x float> %r.99)
  %r.102 = call <2 x float> asm sideeffect "", "=v,0"(<2 x float> %r.101) nomerge memory(inaccessiblemem: readwrite)
  call void @llvm.amdgcn.s.setreg(i32 6145, i32 1) nomerge memory(inaccessiblemem: readwrite)
  %r.103 = call <2 x float> asm sideeffect "", "=v,0"(<2 x float> %r.97) nomerge memory(inaccessiblemem: readwrite)
  %r.104 = call <2 x float> asm sideeffect "", "=v,0"(<2 x float> <float 0x3FF0000000000000, float 0x39B0000000000000>) nomerge memory(inaccessiblemem: readwrite)
  %r.105 = call <2 x float> asm sideeffect "", "=v,0"(<2 x float> %r.91) nomerge memory(inaccessiblemem: readwrite)
  %r.106 = call <2 x float> @llvm.fma(<2 x float> %r.105, <2 x float> %r.103, <2 x float> %r.104)
  %r.107 = call <2 x float> asm sideeffect "", "=v,0"(<2 x float> %r.106) nomerge memory(inaccessiblemem: readwrite)
  call void @llvm.amdgcn.s.setreg(i32 6145, i32 0) nomerge memory(inaccessiblemem: readwrite)
  %r.108 = bitcast <2 x float> %r.102 to <2 x i32>
  %r.109 = and <2 x i32> %r.108, <i32 1, i32 1>
  %r.110 = icmp ne <2 x i32> %r.109, <i32 0, i32 0>
  %r.111 = select <2 x i1> %r.110, <2 x float> %r.102, <2 x float> %r.107
  %r.112 = extractelement <2 x float> %r.111, i32 0
  %r.113 = extractelement <2 x float> %r.111, i32 1
  %r.114 = bitcast float %r.112 to i32
  %r.115 = lshr i32 %r.114, 16
  %r.116 = and i32 %r.115, 1
  %r.117 = add i32 %r.116, 32767
  %r.118 = fcmp uno float %r.112, %r.112
  %r.119 = add i32 %r.114, %r.117
  %r.120 = select i1 %r.118, i32 2147483647, i32 %r.119
  %r.121 = bitcast float %r.113 to i32
  %r.122 = lshr i32 %r.121, 16
  %r.123 = and i32 %r.122, 1
  %r.124 = add i32 %r.123, 32767
  %r.125 = fcmp uno float %r.113, %r.113
  %r.126 = add i32 %r.121, %r.124
  %r.127 = select i1 %r.125, i32 2147483647, i32 %r.126
  %r.128 = insertelement <2 x i32> poison, i32 %r.120, i32 0
  %r.129 = insertelement <2 x i32> %r.128, i32 %r.127, i32 1
  %r.130 = extractelement <2 x i32> %r.129, i32 0
  %r.131 = extractelement <2 x i32> %r.129, i32 1
  %r.132 = lshr i32 %r.130, 16
  %r.133 = trunc i32 %r.132 to i16
  %r.134 = lshr i32 %r.131, 16
  %r.135 = trunc i32 %r.134 to i16
  %r.136 = insertelement <2 x i16> poison, i16 %r.133, i32 0
  %r.137 = insertelement <2 x i16> %r.136, i16 %r.135, i32 1
  %r.138 = bitcast <2 x i16> %r.137 to i32
  %st.16 = inttoptr i64 %results to ptr addrspace(1)
  %st.17 = getelementptr i8, ptr addrspace(1) %st.16, i64 24
  store i32 %r.138, ptr addrspace(1) %st.17, align 4
  ret void
}

attributes #0 = { convergent nounwind "target-cpu"="gfx1100" "uniform-work-group-size"="true" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
