target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

define protected amdgpu_kernel void @"compare"(i64 %inputs, i64 %results) #0 "amdgpu-flat-work-group-size"="1,1024" {
start:
  %a = inttoptr i64 %inputs to ptr addrspace(1)
  %a.1 = load <4 x i32>, ptr addrspace(1) %a, align 16
  %a.2 = extractelement <4 x i32> %a.1, i32 0
  %a.3 = extractelement <4 x i32> %a.1, i32 1
  %a.4 = extractelement <4 x i32> %a.1, i32 2
  %a.5 = extractelement <4 x i32> %a.1, i32 3
  %p = icmp slt i32 %a.2, %a.4
  %p.1 = xor i1 %p, true
  %r = select i1 %p.1, i32 1, i32 2
  %st = inttoptr i64 %results to ptr addrspace(1)
  store i32 %r, ptr addrspace(1) %st, align 4
  %p.2 = xor i1 %p, true
  %p.3 = icmp ult i32 %a.2, %a.4
  %p.4 = or i1 %p.3, %p.2
  %r.1 = select i1 %p.4, i32 1, i32 2
  %st.1 = inttoptr i64 %results to ptr addrspace(1)
  %st.2 = getelementptr i8, ptr addrspace(1) %st.1, i64 4
  store i32 %r.1, ptr addrspace(1) %st.2, align 4
  %r.2 = bitcast i32 %a.2 to float
  %r.3 = bitcast i32 %a.3 to float
  %r.4 = fcmp one float %r.2, %r.3
  %r.5 = select i1 %r.4, i32 -1, i32 0
  %st.3 = inttoptr i64 %results to ptr addrspace(1)
  %st.4 = getelementptr i8, ptr addrspace(1) %st.3, i64 8
  store i32 %r.5, ptr addrspace(1) %st.4, align 4
  %r.6 = bitcast i32 %a.2 to float
  %r.7 = bitcast i32 %a.3 to float
  %r.8 = fcmp une float %r.6, %r.7
  %r.9 = select i1 %r.8, i32 1065353216, i32 0
  %st.5 = inttoptr i64 %results to ptr addrspace(1)
  %st.6 = getelementptr i8, ptr addrspace(1) %st.5, i64 12
  store i32 %r.9, ptr addrspace(1) %st.6, align 4
  %r.10 = bitcast i32 %a.4 to float
  %r.11 = fcmp ogt float %r.10, 0x0000000000000000
  %r.12 = select i1 %r.11, i32 -1, i32 0
  %st.7 = inttoptr i64 %results to ptr addrspace(1)
  %st.8 = getelementptr i8, ptr addrspace(1) %st.7, i64 16
  store i32 %r.12, ptr addrspace(1) %st.8, align 4
  %r.13 = bitcast i32 %a.4 to float
  %r.14 = and i32 %a.4, -2147483648
  %r.15 = bitcast i32 %r.14 to float
  %r.16 = call i1 @llvm.is.fpclass(float %r.13, i32 144)
  %r.17 = select i1 %r.16, float %r.15, float %r.13
  %r.18 = fcmp ogt float %r.17, 0x0000000000000000
  %r.19 = select i1 %r.18, i32 -1, i32 0
  %st.9 = inttoptr i64 %results to ptr addrspace(1)
  %st.10 = getelementptr i8, ptr addrspace(1) %st.9, i64 20
  store i32 %r.19, ptr addrspace(1) %st.10, align 4
  %r.20 = bitcast i32 %a.3 to float
  %r.21 = fcmp oge float %r.20, 0x0000000000000000
  %r.22 = select i1 %r.21, i32 %a.2, i32 %a.5
  %st.11 = inttoptr i64 %results to ptr addrspace(1)
  %st.12 = getelementptr i8, ptr addrspace(1) %st.11, i64 24
  store i32 %r.22, ptr addrspace(1) %st.12, align 4
  ret void
}

attributes #0 = { convergent nounwind "target-cpu"="gfx1100" "uniform-work-group-size"="true" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
