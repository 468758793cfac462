target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

define protected amdgpu_kernel void @"async_copy"(i64 %in, i64 %out) #0 "amdgpu-flat-work-group-size"="1,1024" "amdgpu-lds-size"="24" {
start:
  %copied.1 = alloca <2 x i32>, addrspace(5)
  %copied.3 = alloca i32, addrspace(5)
  %copied.4 = alloca i64, addrspace(5)
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %in.1 = zext i32 %t to i64
  %in.2 = mul i64 %in.1, 8
  %in.3 = add i64 %in.2, %in
  %out.1 = zext i32 %t to i64
  %out.2 = mul i64 %out.1, 8
  %out.3 = add i64 %out.2, %out
  %a = inttoptr i64 %in.3 to ptr addrspace(1)
  %a.1 = load <2 x i32>, ptr addrspace(1) %a, align 8
  %a.2 = extractelement <2 x i32> %a.1, i32 0
  %a.3 = extractelement <2 x i32> %a.1, i32 1
  %copied = inttoptr i64 %in.3 to ptr addrspace(1)
  store <2 x i32> <i32 0, i32 0>, ptr addrspace(5) %copied.1
  br i1 false, label %then, label %endif
then:
  %copied.2 = load <2 x i32>, ptr addrspace(1) %copied, align 8
  store <2 x i32> %copied.2, ptr addrspace(5) %copied.1
  br label %endif
endif:
  br i1 true, label %then.1, label %endif.1
then.1:
  store i32 5, ptr addrspace(5) %copied.3
  store i64 0, ptr addrspace(5) %copied.4
  br label %loop
loop:
  %copied.5 = load i32, ptr addrspace(5) %copied.3
  %copied.6 = sub i32 %copied.5, 1
  %copied.7 = zext i32 %copied.6 to i64
  %copied.8 = getelementptr i8, ptr addrspace(1) %copied, i64 %copied.7
  %copied.9 = load i8, ptr addrspace(1) %copied.8, align 1
  %copied.10 = load i64, ptr addrspace(5) %copied.4
  %copied.11 = shl i64 %copied.10, 8
  %copied.12 = zext i8 %copied.9 to i64
  %copied.13 = or i64 %copied.11, %copied.12
  store i64 %copied.13, ptr addrspace(5) %copied.4
  store i32 %copied.6, ptr addrspace(5) %copied.3
  %copied.14 = icmp eq i32 %copied.6, 0
  br i1 %copied.14, label %endloop, label %stay
stay:
  br label %loop
endloop:
  %copied.15 = load i64, ptr addrspace(5) %copied.4
  %copied.16 = bitcast i64 %copied.15 to <2 x i32>
  store <2 x i32> %copied.16, ptr addrspace(5) %copied.1
  br label %endif.1
endif.1:
  %copied.17 = load <2 x i32>, ptr addrspace(5) %copied.1
  %copied.18 = extractelement <2 x i32> %copied.17, i32 0
  %copied.19 = extractelement <2 x i32> %copied.17, i32 1
  %r2 = mul i32 %t, 8
  %st = inttoptr i32 %r2 to ptr addrspace(3)
  %st.1 = insertelement <2 x i32> poison, i32 %copied.18, i32 0
  %st.2 = insertelement <2 x i32> %st.1, i32 %copied.19, i32 1
  store <2 x i32> %st.2, ptr addrspace(3) %st, align 8
  %r0 = inttoptr i32 %r2 to ptr addrspace(3)
  %r0.1 = load <2 x i32>, ptr addrspace(3) %r0, align 8
  %r0.2 = extractelement <2 x i32> %r0.1, i32 0
  %r0.3 = extractelement <2 x i32> %r0.1, i32 1
  %st.3 = inttoptr i64 %out.3 to ptr addrspace(1)
  store i32 %r0.2, ptr addrspace(1) %st.3, align 4
  %st.4 = inttoptr i64 %out.3 to ptr addrspace(1)
  %st.5 = getelementptr i8, ptr addrspace(1) %st.4, i64 4
  store i32 %r0.3, ptr addrspace(1) %st.5, align 4
  ret void
}

attributes #0 = { convergent nounwind "target-cpu"="gfx1100" "uniform-work-group-size"="true" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
