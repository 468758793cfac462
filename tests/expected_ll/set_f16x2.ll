target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

define protected amdgpu_kernel void @"set_f16x2"(i64 %inputs, i64 %results) #0 "amdgpu-flat-work-group-size"="1,1024" {
start:
  %a = inttoptr i64 %inputs to ptr addrspace(1)
  %a.1 = load <4 x i32>, ptr addrspace(1) %a, align 16
  %a.2 = extractelement <4 x i32> %a.1, i32 0
  %a.3 = extractelement <4 x i32> %a.1, i32 1
  %a.4 = extractelement <4 x i32> %a.1, i32 2
  %a.5 = extractelement <4 x i32> %a.1, i32 3
  %greater = bitcast i32 %a.2 to <2 x half>
  %greater.1 = bitcast i32 %a.3 to <2 x half>
  %greater.2 = extractelement <2 x half> %greater, i32 0
  %greater.3 = extractelement <2 x half> %greater, i32 1
  %greater.4 = extractelement <2 x half> %greater.1, i32 0
  %greater.5 = extractelement <2 x half> %greater.1, i32 1
  %greater.6 = fcmp ugt half %greater.2, %greater.4
  %greater.7 = fcmp ugt half %greater.3, %greater.5
  %greater.8 = select i1 %greater.6, i16 -1, i16 0
  %greater.9 = select i1 %greater.7, i16 -1, i16 0
  %greater.10 = insertelement <2 x i16> poison, i16 %greater.8, i32 0
  %greater.11 = insertelement <2 x i16> %greater.10, i16 %greater.9, i32 1
  %greater.12 = bitcast <2 x i16> %greater.11 to i32
  %equal = bitcast i32 %a.4 to <2 x half>
  %equal.1 = bitcast i32 %a.5 to <2 x half>
  %equal.2 = extractelement <2 x half> %equal, i32 0
  %equal.3 = extractelement <2 x half> %equal, i32 1
  %equal.4 = extractelement <2 x half> %equal.1, i32 0
  %equal.5 = extractelement <2 x half> %equal.1, i32 1
  %equal.6 = fcmp oeq half %equal.2, %equal.4
  %equal.7 = fcmp oeq half %equal.3, %equal.5
  %equal.8 = select i1 %equal.6, i16 15360, i16 0
  %equal.9 = select i1 %equal.7, i16 15360, i16 0
  %equal.10 = insertelement <2 x i16> poison, i16 %equal.8, i32 0
  %equal.11 = insertelement <2 x i16> %equal.10, i16 %equal.9, i32 1
  %equal.12 = bitcast <2 x i16> %equal.11 to i32
  %st = inttoptr i64 %results to ptr addrspace(1)
  %st.1 = insertelement <2 x i32> poison, i32 %greater.12, i32 0
  %st.2 = insertelement <2 x i32> %st.1, i32 %equal.12, i32 1
  store <2 x i32> %st.2, ptr addrspace(1) %st, align 8
  ret void
}

attributes #0 = { convergent nounwind "target-cpu"="gfx1100" "uniform-work-group-size"="true" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
