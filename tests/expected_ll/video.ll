target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

define protected amdgpu_kernel void @"video"(i64 %inputs, i64 %results) #0 "amdgpu-flat-work-group-size"="1,1024" {
start:
  %a = inttoptr i64 %inputs to ptr addrspace(1)
  %a.1 = load <4 x i32>, ptr addrspace(1) %a, align 16
  %a.2 = extractelement <4 x i32> %a.1, i32 0
  %a.3 = extractelement <4 x i32> %a.1, i32 1
  %a.4 = extractelement <4 x i32> %a.1, i32 2
  %a.5 = extractelement <4 x i32> %a.1, i32 3
  %r = trunc i32 %a.2 to i8
  %r.1 = sext i8 %r to i64
  %r.2 = lshr i32 %a.3, 16
  %r.3 = trunc i32 %r.2 to i16
  %r.4 = zext i16 %r.3 to i64
  %r.5 = add i64 %r.1, %r.4
  %r.6 = trunc i64 %r.5 to i32
  %st = inttoptr i64 %results to ptr addrspace(1)
  store i32 %r.6, ptr addrspace(1) %st, align 4
  %r.7 = zext i32 %a.3 to i64
  %r.8 = zext i32 %a.2 to i64
  %r.9 = sub i64 %r.7, %r.8
  %r.10 = call i64 @llvm.smax(i64 %r.9, i64 0)
  %r.11 = call i64 @llvm.smin(i64 %r.10, i64 4294967295)
  %r.12 = trunc i64 %r.11 to i32
  %st.1 = inttoptr i64 %results to ptr addrspace(1)
  %st.2 = getelementptr i8, ptr addrspace(1) %st.1, i64 4
  store i32 %r.12, ptr addrspace(1) %st.2, align 4
  %r.13 = trunc i32 %a.2 to i8
  %r.14 = zext i8 %r.13 to i64
  %r.15 = trunc i32 %a.3 to i8
  %r.16 = zext i8 %r.15 to i64
  %r.17 = sub i64 %r.14, %r.16
  %r.18 = call i64 @llvm.abs(i64 %r.17, i1 false)
  %r.19 = trunc i64 %r.18 to i32
  %r.20 = and i32 %r.19, 65535
  %r.21 = and i32 %a.4, -65536
  %r.22 = or i32 %r.20, %r.21
  %st.3 = inttoptr i64 %results to ptr addrspace(1)
  %st.4 = getelementptr i8, ptr addrspace(1) %st.3, i64 8
  store i32 %r.22, ptr addrspace(1) %st.4, align 4
  %r.23 = lshr i32 %a.2, 24
  %r.24 = trunc i32 %r.23 to i8
  %r.25 = sext i8 %r.24 to i64
  %r.26 = zext i32 %a.5 to i64
  %r.27 = call i64 @llvm.umin(i64 %r.26, i64 32)
  %r.28 = ashr i64 %r.25, %r.27
  %r.29 = sext i32 %a.5 to i64
  %r.30 = add i64 %r.28, %r.29
  %r.31 = trunc i64 %r.30 to i32
  %st.5 = inttoptr i64 %results to ptr addrspace(1)
  %st.6 = getelementptr i8, ptr addrspace(1) %st.5, i64 12
  store i32 %r.31, ptr addrspace(1) %st.6, align 4
  %r.32 = trunc i32 %a.2 to i8
  %r.33 = sext i8 %r.32 to i64
  %r.34 = trunc i32 %a.3 to i8
  %r.35 = zext i8 %r.34 to i64
  %r.36 = mul i64 %r.33, %r.35
  %r.37 = sext i32 %a.5 to i64
  %r.38 = sub i64 %r.37, %r.36
  %r.39 = trunc i64 %r.38 to i32
  %st.7 = inttoptr i64 %results to ptr addrspace(1)
  %st.8 = getelementptr i8, ptr addrspace(1) %st.7, i64 16
  store i32 %r.39, ptr addrspace(1) %st.8, align 4
  %r.40 = and i32 %a.2, 2139062143
  %r.41 = and i32 %a.3, 2139062143
  %r.42 = add i32 %r.40, %r.41
  %r.43 = xor i32 %a.2, %a.3
  %r.44 = and i32 %r.43, -2139062144
  %r.45 = xor i32 %r.42, %r.44
  %st.9 = inttoptr i64 %results to ptr addrspace(1)
  %st.10 = getelementptr i8, ptr addrspace(1) %st.9, i64 20
  store i32 %r.45, ptr addrspace(1) %st.10, align 4
  %r.46 = bitcast i32 %a.2 to <2 x i16>
  %r.47 = shl <2 x i16> %r.46, <i16 8, i16 8>
  %r.48 = bitcast <2 x i16> %r.47 to i32
  %r.49 = bitcast i32 %a.3 to <2 x i16>
  %r.50 = shl <2 x i16> %r.49, <i16 8, i16 8>
  %r.51 = bitcast <2 x i16> %r.50 to i32
  %r.52 = call <2 x i16> @llvm.ssub.sat(<2 x i16> %r.47, <2 x i16> %r.50)
  %r.53 = bitcast <2 x i16> %r.52 to i32
  %r.54 = and i32 %a.3, -16711936
  %r.55 = bitcast i32 %a.2 to <2 x i16>
  %r.56 = bitcast i32 %r.54 to <2 x i16>
  %r.57 = call <2 x i16> @llvm.ssub.sat(<2 x i16> %r.55, <2 x i16> %r.56)
  %r.58 = bitcast <2 x i16> %r.57 to i32
  %r.59 = call i32 @llvm.amdgcn.perm(i32 %r.58, i32 %r.53, i32 117638401)
  %st.11 = inttoptr i64 %results to ptr addrspace(1)
  %st.12 = getelementptr i8, ptr addrspace(1) %st.11, i64 24
  store i32 %r.59, ptr addrspace(1) %st.12, align 4
  %r.60 = call i32 @llvm.amdgcn.perm(i32 %a.3, i32 %a.2, i32 117572864)
  %r.61 = xor i32 %a.2, %r.60
  %r.62 = and i32 %r.61, 2139062143
  %r.63 = add i32 %r.62, 2139062143
  %r.64 = or i32 %r.63, %r.61
  %r.65 = lshr i32 %r.64, 7
  %r.66 = and i32 %r.65, 16843009
  %st.13 = inttoptr i64 %results to ptr addrspace(1)
  %st.14 = getelementptr i8, ptr addrspace(1) %st.13, i64 28
  store i32 %r.66, ptr addrspace(1) %st.14, align 4
  %r.67 = call i32 @llvm.amdgcn.sad.u8(i32 %a.2, i32 %a.3, i32 %a.5)
  %st.15 = inttoptr i64 %results to ptr addrspace(1)
  %st.16 = getelementptr i8, ptr addrspace(1) %st.15, i64 32
  store i32 %r.67, ptr addrspace(1) %st.16, align 4
  %r.68 = bitcast i32 %a.2 to <2 x i16>
  %r.69 = bitcast i32 %a.3 to <2 x i16>
  %r.70 = call <2 x i16> @llvm.smax(<2 x i16> %r.68, <2 x i16> %r.69)
  %r.71 = bitcast <2 x i16> %r.70 to i32
  %r.72 = call i32 @llvm.amdgcn.perm(i32 %a.4, i32 %r.71, i32 50464004)
  %st.17 = inttoptr i64 %results to ptr addrspace(1)
  %st.18 = getelementptr i8, ptr addrspace(1) %st.17, i64 36
  store i32 %r.72, ptr addrspace(1) %st.18, align 4
  ret void
}

attributes #0 = { convergent nounwind "target-cpu"="gfx1100" "uniform-work-group-size"="true" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
