target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

define protected amdgpu_kernel void @"mbarrier"(i64 %in, i64 %out) #0 "amdgpu-flat-work-group-size"="1,1024" "amdgpu-lds-size"="264" {
start:
  %d0.6 = alloca i64, addrspace(5)
  %d0.15 = alloca i64, addrspace(5)
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %in.1 = zext i32 %t to i64
  %in.2 = mul i64 %in.1, 8
  %in.3 = add i64 %in.2, %in
  %out.1 = zext i32 %t to i64
  %out.2 = mul i64 %out.1, 4
  %out.3 = add i64 %out.2, %out
  %a = inttoptr i64 %in.3 to ptr addrspace(1)
  %a.1 = load <2 x i32>, ptr addrspace(1) %a, align 8
  %a.2 = extractelement <2 x i32> %a.1, i32 0
  %a.3 = extractelement <2 x i32> %a.1, i32 1
  %p0 = icmp eq i32 %t, 0
  br i1 %p0, label %if_p0, label %endif_p0
if_p0:
  store atomic i64 67108928, ptr addrspace(3) inttoptr (i32 0 to ptr addrspace(3)) syncscope("workgroup") monotonic, align 8
  br label %endif_p0
endif_p0:
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %st = mul i32 %t, 4
  %st.1 = getelementptr i8, ptr addrspace(3) inttoptr (i32 8 to ptr addrspace(3)), i32 %st
  store i32 %a.2, ptr addrspace(3) %st.1, align 4
  fence syncscope("workgroup") release
  %d0 = call i32 @llvm.amdgcn.ballot(i1 false)
  %d0.1 = icmp eq i32 %d0, 0
  %d0.2 = call i32 @llvm.amdgcn.ballot(i1 true)
  %d0.3 = call i32 @llvm.ctpop(i32 %d0.2)
  %d0.4 = select i1 %d0.1, i32 %d0.3, i32 1
  %d0.5 = call i32 @llvm.cttz(i32 %d0.2, i1 true)
  store i64 0, ptr addrspace(5) %d0.6
  %d0.7 = xor i1 %d0.1, true
  %d0.8 = call range(i32 0, 32) i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %d0.9 = icmp eq i32 %d0.8, %d0.5
  %d0.10 = or i1 %d0.7, %d0.9
  br i1 %d0.10, label %then, label %endif
then:
  %d0.11 = mul i32 1, %d0.4
  %d0.12 = mul i32 0, %d0.4
  %d0.13 = mul i32 0, %d0.4
  %d0.14 = load atomic i64, ptr addrspace(3) inttoptr (i32 0 to ptr addrspace(3)) syncscope("workgroup") monotonic, align 8
  store i64 %d0.14, ptr addrspace(5) %d0.15
  br label %loop
loop:
  %d0.16 = load i64, ptr addrspace(5) %d0.15
  %d0.17 = lshr i64 %d0.16, 20
  %d0.18 = trunc i64 %d0.17 to i32
  %d0.19 = and i32 %d0.18, 1048575
  %d0.20 = sub i32 %d0.19, %d0.12
  %d0.21 = trunc i64 %d0.16 to i32
  %d0.22 = and i32 %d0.21, 1048575
  %d0.23 = sub i32 %d0.22, %d0.11
  %d0.24 = lshr i64 %d0.16, 40
  %d0.25 = trunc i64 %d0.24 to i32
  %d0.26 = and i32 %d0.25, 8388607
  %d0.27 = add i32 %d0.26, %d0.13
  %d0.28 = and i32 %d0.27, 8388607
  %d0.29 = or i32 %d0.23, %d0.28
  %d0.30 = icmp eq i32 %d0.29, 0
  %d0.31 = and i64 %d0.16, -9223372036854775808
  %d0.32 = zext i1 %d0.30 to i64
  %d0.33 = shl i64 %d0.32, 63
  %d0.34 = xor i64 %d0.31, %d0.33
  %d0.35 = select i1 %d0.30, i32 %d0.20, i32 %d0.23
  %d0.36 = and i32 %d0.35, 1048575
  %d0.37 = zext i32 %d0.36 to i64
  %d0.38 = and i32 %d0.20, 1048575
  %d0.39 = zext i32 %d0.38 to i64
  %d0.40 = shl i64 %d0.39, 20
  %d0.41 = or i64 %d0.37, %d0.40
  %d0.42 = and i32 %d0.28, 8388607
  %d0.43 = zext i32 %d0.42 to i64
  %d0.44 = shl i64 %d0.43, 40
  %d0.45 = or i64 %d0.41, %d0.44
  %d0.46 = or i64 %d0.45, %d0.34
  %d0.47 = cmpxchg ptr addrspace(3) inttoptr (i32 0 to ptr addrspace(3)), i64 %d0.16, i64 %d0.46 syncscope("workgroup") monotonic monotonic, align 8
  %d0.48 = extractvalue { i64, i1 } %d0.47, 0
  store i64 %d0.48, ptr addrspace(5) %d0.15
  %d0.49 = icmp eq i64 %d0.48, %d0.16
  br i1 %d0.49, label %endloop, label %stay
stay:
  br label %loop
endloop:
  %d0.50 = load i64, ptr addrspace(5) %d0.15
  store i64 %d0.50, ptr addrspace(5) %d0.6
  br label %endif
endif:
  call void @llvm.amdgcn.wave.barrier()
  %d0.51 = load i64, ptr addrspace(5) %d0.6
  %d0.52 = call i64 @llvm.amdgcn.readfirstlane(i64 %d0.51)
  %d0.53 = load i64, ptr addrspace(5) %d0.6
  %d0.54 = select i1 %d0.1, i64 %d0.52, i64 %d0.53
  br label %WAIT
WAIT:
  %p1 = lshr i64 %d0.54, 63
  %p1.1 = trunc i64 %p1 to i32
  %p1.2 = and i32 %p1.1, 1
  %p1.3 = load atomic i64, ptr addrspace(3) inttoptr (i32 0 to ptr addrspace(3)) syncscope("workgroup") monotonic, align 8
  fence syncscope("workgroup") acquire
  %p1.4 = lshr i64 %p1.3, 63
  %p1.5 = trunc i64 %p1.4 to i32
  %p1.6 = and i32 %p1.5, 1
  %p1.7 = icmp ne i32 %p1.6, %p1.2
  br i1 %p1.7, label %next, label %WAIT
next:
  %r1 = sub i32 63, %t
  %r0 = mul i32 %r1, 4
  %r0.1 = getelementptr i8, ptr addrspace(3) inttoptr (i32 8 to ptr addrspace(3)), i32 %r0
  %r0.2 = load i32, ptr addrspace(3) %r0.1, align 4
  %st.2 = inttoptr i64 %out.3 to ptr addrspace(1)
  store i32 %r0.2, ptr addrspace(1) %st.2, align 4
  ret void
}

attributes #0 = { convergent nounwind "target-cpu"="gfx1100" "uniform-work-group-size"="true" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
