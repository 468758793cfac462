target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

define protected amdgpu_kernel void @"gram"(i64 %matrix, i64 %product) #0 "amdgpu-flat-work-group-size"="1,1024" {
start:
  ; lane numbers for matrix fragments
  %lane = call range(i32 0, 32) i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %lane.1 = and i32 %lane, 3
  %lane.2 = shl i32 %lane.1, 3
  %lane.3 = and i32 %lane, 28
  %lane.4 = lshr i32 %lane.3, 2
  %lane.5 = and i32 %lane, 3
  %lane.6 = shl i32 %lane.5, 4
  %a = inttoptr i64 %matrix to ptr addrspace(1)
  %a.1 = zext i32 %lane.4 to i64
  %a.2 = mul i64 %a.1, 32
  %a.3 = zext i32 %lane.2 to i64
  %a.4 = add i64 %a.2, %a.3
  %a.5 = getelementptr i8, ptr addrspace(1) %a, i64 %a.4
  %a.6 = load i64, ptr addrspace(1) %a.5, align 8
  %b = inttoptr i64 %matrix to ptr addrspace(1)
  %b.1 = zext i32 %lane.4 to i64
  %b.2 = mul i64 %b.1, 32
  %b.3 = zext i32 %lane.2 to i64
  %b.4 = add i64 %b.2, %b.3
  %b.5 = getelementptr i8, ptr addrspace(1) %b, i64 %b.4
  %b.6 = load i64, ptr addrspace(1) %b.5, align 8
  %d0 = call <2 x i64> @"ptxlate.wmma.mma.sync.aligned.row.col.m8n8k4.f64.f64.f64.f64"(i64 %a.6, i64 %b.6, i64 0, i64 0)
  %d0.1 = extractelement <2 x i64> %d0, i32 0
  %d0.2 = extractelement <2 x i64> %d0, i32 1
  %wmma = inttoptr i64 %product to ptr addrspace(1)
  fence syncscope("wavefront") release
  call void @llvm.amdgcn.wave.barrier()
  fence syncscope("wavefront") acquire
  %wmma.1 = zext i32 %lane.4 to i64
  %wmma.2 = mul i64 %wmma.1, 64
  %wmma.3 = zext i32 %lane.6 to i64
  %wmma.4 = add i64 %wmma.2, %wmma.3
  %wmma.5 = getelementptr i8, ptr addrspace(1) %wmma, i64 %wmma.4
  store i64 %d0.1, ptr addrspace(1) %wmma.5, align 8
  %wmma.6 = getelementptr i8, ptr addrspace(1) %wmma.5, i64 8
  store i64 %d0.2, ptr addrspace(1) %wmma.6, align 8
  fence syncscope("wavefront") release
  call void @llvm.amdgcn.wave.barrier()
  fence syncscope("wavefront") acquire
  br label %exit
exit:
  ret void
}

define internal <2 x i64> @"ptxlate.wmma.mma.sync.aligned.row.col.m8n8k4.f64.f64.f64.f64"(i64 %in, i64 %in.1, i64 %in.2, i64 %in.3) #0 {
  %t = call range(i32 0, 32) i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %t.1 = and i32 %t, 28
  %t.2 = and i32 %t, 3
  %t.3 = shl i32 %t.2, 3
  %t.4 = or i32 %t.1, 1
  %t.5 = or i32 %t.1, 2
  %t.6 = or i32 %t.1, 3
  %t.7 = shl i32 %t.1, 2
  %t.8 = bitcast i64 %in to <2 x i32>
  %t.9 = extractelement <2 x i32> %t.8, i32 0
  %t.10 = extractelement <2 x i32> %t.8, i32 1
  %t.11 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t.7, i32 %t.9)
  %t.12 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t.7, i32 %t.10)
  %t.13 = insertelement <2 x i32> poison, i32 %t.11, i32 0
  %t.14 = insertelement <2 x i32> %t.13, i32 %t.12, i32 1
  %t.15 = bitcast <2 x i32> %t.14 to i64
  %t.16 = shl i32 %t.4, 2
  %t.17 = bitcast i64 %in to <2 x i32>
  %t.18 = extractelement <2 x i32> %t.17, i32 0
  %t.19 = extractelement <2 x i32> %t.17, i32 1
  %t.20 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t.16, i32 %t.18)
  %t.21 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t.16, i32 %t.19)
  %t.22 = insertelement <2 x i32> poison, i32 %t.20, i32 0
  %t.23 = insertelement <2 x i32> %t.22, i32 %t.21, i32 1
  %t.24 = bitcast <2 x i32> %t.23 to i64
  %t.25 = shl i32 %t.5, 2
  %t.26 = bitcast i64 %in to <2 x i32>
  %t.27 = extractelement <2 x i32> %t.26, i32 0
  %t.28 = extractelement <2 x i32> %t.26, i32 1
  %t.29 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t.25, i32 %t.27)
  %t.30 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t.25, i32 %t.28)
  %t.31 = insertelement <2 x i32> poison, i32 %t.29, i32 0
  %t.32 = insertelement <2 x i32> %t.31, i32 %t.30, i32 1
  %t.33 = bitcast <2 x i32> %t.32 to i64
  %t.34 = shl i32 %t.6, 2
  %t.35 = bitcast i64 %in to <2 x i32>
  %t.36 = extractelement <2 x i32> %t.35, i32 0
  %t.37 = extractelement <2 x i32> %t.35, i32 1
  %t.38 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t.34, i32 %t.36)
  %t.39 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t.34, i32 %t.37)
  %t.40 = insertelement <2 x i32> poison, i32 %t.38, i32 0
  %t.41 = insertelement <2 x i32> %t.40, i32 %t.39, i32 1
  %t.42 = bitcast <2 x i32> %t.41 to i64
  %t.43 = bitcast <2 x i32> %t.14 to double
  %t.44 = bitcast <2 x i32> %t.23 to double
  %t.45 = bitcast <2 x i32> %t.32 to double
  %t.46 = bitcast <2 x i32> %t.41 to double
  %t.47 = or i32 %t.3, 1
  %t.48 = or i32 %t.3, 2
  %t.49 = or i32 %t.3, 3
  %t.50 = shl i32 %t.3, 2
  %t.51 = bitcast i64 %in.1 to <2 x i32>
  %t.52 = extractelement <2 x i32> %t.51, i32 0
  %t.53 = extractelement <2 x i32> %t.51, i32 1
  %t.54 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t.50, i32 %t.52)
  %t.55 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t.50, i32 %t.53)
  %t.56 = insertelement <2 x i32> poison, i32 %t.54, i32 0
  %t.57 = insertelement <2 x i32> %t.56, i32 %t.55, i32 1
  %t.58 = bitcast <2 x i32> %t.57 to i64
  %t.59 = shl i32 %t.47, 2
  %t.60 = bitcast i64 %in.1 to <2 x i32>
  %t.61 = extractelement <2 x i32> %t.60, i32 0
  %t.62 = extractelement <2 x i32> %t.60, i32 1
  %t.63 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t.59, i32 %t.61)
  %t.64 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t.59, i32 %t.62)
  %t.65 = insertelement <2 x i32> poison, i32 %t.63, i32 0
  %t.66 = insertelement <2 x i32> %t.65, i32 %t.64, i32 1
  %t.67 = bitcast <2 x i32> %t.66 to i64
  %t.68 = shl i32 %t.48, 2
  %t.69 = bitcast i64 %in.1 to <2 x i32>
  %t.70 = extractelement <2 x i32> %t.69, i32 0
  %t.71 = extractelement <2 x i32> %t.69, i32 1
  %t.72 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t.68, i32 %t.70)
  %t.73 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t.68, i32 %t.71)
  %t.74 = insertelement <2 x i32> poison, i32 %t.72, i32 0
  %t.75 = insertelement <2 x i32> %t.74, i32 %t.73, i32 1
  %t.76 = bitcast <2 x i32> %t.75 to i64
  %t.77 = shl i32 %t.49, 2
  %t.78 = bitcast i64 %in.1 to <2 x i32>
  %t.79 = extractelement <2 x i32> %t.78, i32 0
  %t.80 = extractelement <2 x i32> %t.78, i32 1
  %t.81 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t.77, i32 %t.79)
  %t.82 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t.77, i32 %t.80)
  %t.83 = insertelement <2 x i32> poison, i32 %t.81, i32 0
  %t.84 = insertelement <2 x i32> %t.83, i32 %t.82, i32 1
  %t.85 = bitcast <2 x i32> %t.84 to i64
  %t.86 = bitcast <2 x i32> %t.57 to double
  %t.87 = bitcast <2 x i32> %t.66 to double
  %t.88 = bitcast <2 x i32> %t.75 to double
  %t.89 = bitcast <2 x i32> %t.84 to double
  %t.90 = or i32 %t.3, 4
  %t.91 = or i32 %t.90, 1
  %t.92 = or i32 %t.90, 2
  %t.93 = or i32 %t.90, 3
  %t.94 = shl i32 %t.90, 2
  %t.95 = bitcast i64 %in.1 to <2 x i32>
  %t.96 = extractelement <2 x i32> %t.95, i32 0
  %t.97 = extractelement <2 x i32> %t.95, i32 1
  %t.98 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t.94, i32 %t.96)
  %t.99 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t.94, i32 %t.97)
  %t.100 = insertelement <2 x i32> poison, i32 %t.98, i32 0
  %t.101 = insertelement <2 x i32> %t.100, i32 %t.99, i32 1
  %t.102 = bitcast <2 x i32> %t.101 to i64
  %t.103 = shl i32 %t.91, 2
  %t.104 = bitcast i64 %in.1 to <2 x i32>
  %t.105 = extractelement <2 x i32> %t.104, i32 0
  %t.106 = extractelement <2 x i32> %t.104, i32 1
  %t.107 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t.103, i32 %t.105)
  %t.108 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t.103, i32 %t.106)
  %t.109 = insertelement <2 x i32> poison, i32 %t.107, i32 0
  %t.110 = insertelement <2 x i32> %t.109, i32 %t.108, i32 1
  %t.111 = bitcast <2 x i32> %t.110 to i64
  %t.112 = shl i32 %t.92, 2
  %t.113 = bitcast i64 %in.1 to <2 x i32>
  %t.114 = extractelement <2 x i32> %t.113, i32 0
  %t.115 = extractelement <2 x i32> %t.113, i32 1
  %t.116 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t.112, i32 %t.114)
  %t.117 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t.112, i32 %t.115)
  %t.118 = insertelement <2 x i32> poison, i32 %t.116, i32 0
  %t.119 = insertelement <2 x i32> %t.118, i32 %t.117, i32 1
  %t.120 = bitcast <2 x i32> %t.119 to i64
  %t.121 = shl i32 %t.93, 2
  %t.122 = bitcast i64 %in.1 to <2 x i32>
  %t.123 = extractelement <2 x i32> %t.122, i32 0
  %t.124 = extractelement <2 x i32> %t.122, i32 1
  %t.125 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t.121, i32 %t.123)
  %t.126 = call i32 @llvm.amdgcn.ds.bpermute(i32 %t.121, i32 %t.124)
  %t.127 = insertelement <2 x i32> poison, i32 %t.125, i32 0
  %t.128 = insertelement <2 x i32> %t.127, i32 %t.126, i32 1
  %t.129 = bitcast <2 x i32> %t.128 to i64
  %t.130 = bitcast <2 x i32> %t.101 to double
  %t.131 = bitcast <2 x i32> %t.110 to double
  %t.132 = bitcast <2 x i32> %t.119 to double
  %t.133 = bitcast <2 x i32> %t.128 to double
  %t.134 = bitcast i64 %in.2 to double
  %t.135 = bitcast i64 %in.3 to double
  %t.136 = call double @llvm.fma(double %t.43, double %t.86, double %t.134)
  %t.137 = call double @llvm.fma(double %t.44, double %t.87, double %t.136)
  %t.138 = call double @llvm.fma(double %t.45, double %t.88, double %t.137)
  %t.139 = call double @llvm.fma(double %t.46, double %t.89, double %t.138)
  %t.140 = call double @llvm.fma(double %t.43, double %t.130, double %t.135)
  %t.141 = call double @llvm.fma(double %t.44, double %t.131, double %t.140)
  %t.142 = call double @llvm.fma(double %t.45, double %t.132, double %t.141)
  %t.143 = call double @llvm.fma(double %t.46, double %t.133, double %t.142)
  %t.144 = bitcast double %t.139 to i64
  %t.145 = bitcast double %t.143 to i64
  %t.146 = insertelement <2 x i64> poison, i64 %t.144, i32 0
  %t.147 = insertelement <2 x i64> %t.146, i64 %t.145, i32 1
  ret <2 x i64> %t.147
}

attributes #0 = { convergent nounwind "target-cpu"="gfx1100" "uniform-work-group-size"="true" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
