target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

define protected amdgpu_kernel void @"warp"(i64 %in, i64 %out) #0 "amdgpu-flat-work-group-size"="1,1024" {
start:
  %r2 = alloca i32, addrspace(5)
  %r2.2 = alloca i32, addrspace(5)
  %r3 = alloca i32, addrspace(5)
  %r3.20 = alloca i32, addrspace(5)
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
  %r0 = call i32 @llvm.amdgcn.update.dpp(i32 undef, i32 %a.2, i32 177, i32 15, i32 15, i1 true)
  %p0 = icmp ugt i32 %a.2, 3
  %r1 = call i32 @llvm.amdgcn.ballot(i1 %p0)
  %r1.1 = and i32 %r1, 255
  store i32 0, ptr addrspace(5) %r2
  %r2.1 = call i32 @llvm.amdgcn.ballot(i1 true)
  store i32 %r2.1, ptr addrspace(5) %r2.2
  br label %loop
loop:
  %r2.3 = load i32, ptr addrspace(5) %r2.2
  %r2.4 = call i32 @llvm.cttz(i32 %r2.3, i1 true)
  %r2.5 = call i32 @llvm.amdgcn.readlane(i32 %a.2, i32 %r2.4)
  %r2.6 = icmp eq i32 %a.2, %r2.5
  %r2.7 = call i32 @llvm.amdgcn.ballot(i1 %r2.6)
  %r2.8 = load i32, ptr addrspace(5) %r2
  %r2.9 = select i1 %r2.6, i32 %r2.7, i32 %r2.8
  store i32 %r2.9, ptr addrspace(5) %r2
  %r2.10 = call i32 @llvm.amdgcn.ballot(i1 %r2.6)
  %r2.11 = xor i32 %r2.10, -1
  %r2.12 = and i32 %r2.3, %r2.11
  store i32 %r2.12, ptr addrspace(5) %r2.2
  %r2.13 = icmp eq i32 %r2.12, 0
  br i1 %r2.13, label %endloop, label %stay
stay:
  br label %loop
endloop:
  %r2.14 = load i32, ptr addrspace(5) %r2
  %r2.15 = and i32 %r2.14, 255
  store i32 %a.2, ptr addrspace(5) %r3
  %r3.1 = call i32 @llvm.amdgcn.ballot(i1 true)
  %r3.2 = and i32 %r3.1, 255
  %r3.3 = icmp eq i32 %r3.2, -1
  %r3.4 = xor i1 %r3.3, true
  %r3.5 = call i32 @llvm.amdgcn.ballot(i1 %r3.4)
  %r3.6 = icmp eq i32 %r3.5, 0
  br i1 %r3.6, label %then, label %endif
then:
  %r3.7 = call i32 @llvm.amdgcn.update.dpp(i32 undef, i32 %a.2, i32 177, i32 15, i32 15, i1 true)
  %r3.8 = add i32 %a.2, %r3.7
  %r3.9 = call i32 @llvm.amdgcn.update.dpp(i32 undef, i32 %r3.8, i32 78, i32 15, i32 15, i1 true)
  %r3.10 = add i32 %r3.8, %r3.9
  %r3.11 = call i32 @llvm.amdgcn.update.dpp(i32 undef, i32 %r3.10, i32 356, i32 15, i32 15, i1 true)
  %r3.12 = add i32 %r3.10, %r3.11
  %r3.13 = call i32 @llvm.amdgcn.update.dpp(i32 undef, i32 %r3.12, i32 360, i32 15, i32 15, i1 true)
  %r3.14 = add i32 %r3.12, %r3.13
  %r3.15 = call i32 @llvm.amdgcn.permlanex16(i32 undef, i32 %r3.14, i32 1985229328, i32 -19088744, i1 false, i1 true)
  %r3.16 = add i32 %r3.14, %r3.15
  store i32 %r3.16, ptr addrspace(5) %r3
  br label %endif
endif:
  %r3.17 = xor i1 %r3.6, true
  br i1 %r3.17, label %then.1, label %endif.1
then.1:
  %r3.18 = call range(i32 0, 32) i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %r3.19 = call i32 @llvm.amdgcn.ballot(i1 true)
  store i32 %r3.19, ptr addrspace(5) %r3.20
  br label %loop.1
loop.1:
  %r3.21 = load i32, ptr addrspace(5) %r3.20
  %r3.22 = call i32 @llvm.cttz(i32 %r3.21, i1 true)
  %r3.23 = call i32 @llvm.amdgcn.readlane(i32 %a.2, i32 %r3.22)
  %r3.24 = xor i32 %r3.22, %r3.18
  %r3.25 = sub i32 %r3.24, 1
  %r3.26 = icmp ult i32 %r3.25, 31
  %r3.27 = and i32 %r3.22, 31
  %r3.28 = lshr i32 255, %r3.27
  %r3.29 = and i32 %r3.28, 1
  %r3.30 = icmp ne i32 %r3.29, 0
  %r3.31 = and i1 %r3.26, %r3.30
  %r3.32 = load i32, ptr addrspace(5) %r3
  %r3.33 = add i32 %r3.32, %r3.23
  %r3.34 = load i32, ptr addrspace(5) %r3
  %r3.35 = select i1 %r3.31, i32 %r3.33, i32 %r3.34
  store i32 %r3.35, ptr addrspace(5) %r3
  %r3.36 = shl i32 1, %r3.22
  %r3.37 = xor i32 %r3.36, -1
  %r3.38 = and i32 %r3.21, %r3.37
  store i32 %r3.38, ptr addrspace(5) %r3.20
  %r3.39 = icmp eq i32 %r3.38, 0
  br i1 %r3.39, label %endloop.1, label %stay.1
stay.1:
  br label %loop.1
endloop.1:
  br label %endif.1
endif.1:
  %r3.40 = load i32, ptr addrspace(5) %r3
  %st = inttoptr i64 %out.3 to ptr addrspace(1)
  store i32 %r0, ptr addrspace(1) %st, align 4
  %st.1 = inttoptr i64 %out.3 to ptr addrspace(1)
  %st.2 = getelementptr i8, ptr addrspace(1) %st.1, i64 4
  store i32 %r1.1, ptr addrspace(1) %st.2, align 4
  %st.3 = inttoptr i64 %out.3 to ptr addrspace(1)
  %st.4 = getelementptr i8, ptr addrspace(1) %st.3, i64 8
  store i32 %r2.15, ptr addrspace(1) %st.4, align 4
  %st.5 = inttoptr i64 %out.3 to ptr addrspace(1)
  %st.6 = getelementptr i8, ptr addrspace(1) %st.5, i64 12
  store i32 %r3.40, ptr addrspace(1) %st.6, align 4
  ret void
}

attributes #0 = { convergent nounwind "target-cpu"="gfx1100" "uniform-work-group-size"="true" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
