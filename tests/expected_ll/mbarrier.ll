target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

define protected amdgpu_kernel void @"mbarrier"(i64 %in, i64 %out) #0 "amdgpu-flat-work-group-size"="1,1024" "amdgpu-lds-size"="264" {
start:
  %d0.1 = alloca i64, addrspace(5)
  br label %body
body:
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
  %d0 = load atomic i64, ptr addrspace(3) inttoptr (i32 0 to ptr addrspace(3)) syncscope("workgroup") monotonic, align 8
  store i64 %d0, ptr addrspace(5) %d0.1
  br label %loop
loop:
  %d0.2 = load i64, ptr addrspace(5) %d0.1
  %d0.3 = lshr i64 %d0.2, 20
  %d0.4 = trunc i64 %d0.3 to i32
  %d0.5 = and i32 %d0.4, 1048575
  %d0.6 = trunc i64 %d0.2 to i32
  %d0.7 = and i32 %d0.6, 1048575
  %d0.8 = sub i32 %d0.7, 1
  %d0.9 = lshr i64 %d0.2, 40
  %d0.10 = trunc i64 %d0.9 to i32
  %d0.11 = and i32 %d0.10, 8388607
  %d0.12 = and i32 %d0.11, 8388607
  %d0.13 = or i32 %d0.8, %d0.12
  %d0.14 = icmp eq i32 %d0.13, 0
  %d0.15 = and i64 %d0.2, -9223372036854775808
  %d0.16 = zext i1 %d0.14 to i64
  %d0.17 = shl i64 %d0.16, 63
  %d0.18 = xor i64 %d0.15, %d0.17
  %d0.19 = select i1 %d0.14, i32 %d0.5, i32 %d0.8
  %d0.20 = and i32 %d0.19, 1048575
  %d0.21 = zext i32 %d0.20 to i64
  %d0.22 = and i32 %d0.5, 1048575
  %d0.23 = zext i32 %d0.22 to i64
  %d0.24 = shl i64 %d0.23, 20
  %d0.25 = or i64 %d0.21, %d0.24
  %d0.26 = and i32 %d0.12, 8388607
  %d0.27 = zext i32 %d0.26 to i64
  %d0.28 = shl i64 %d0.27, 40
  %d0.29 = or i64 %d0.25, %d0.28
  %d0.30 = or i64 %d0.29, %d0.18
  %d0.31 = cmpxchg ptr addrspace(3) inttoptr (i32 0 to ptr addrspace(3)), i64 %d0.2, i64 %d0.30 syncscope("workgroup") monotonic monotonic, align 8
  %d0.32 = extractvalue { i64, i1 } %d0.31, 0
  store i64 %d0.32, ptr addrspace(5) %d0.1
  %d0.33 = icmp eq i64 %d0.32, %d0.2
  br i1 %d0.33, label %endloop, label %stay
stay:
  br label %loop
endloop:
  %d0.34 = load i64, ptr addrspace(5) %d0.1
  br label %turn
turn:
  %place = phi i32 [1, %endloop], [%place.1, %end_of_turn]
  call void @llvm.amdgcn.wave.barrier()
  %inside = icmp ult i32 %place, 83886080
  %goes_on = call i32 @llvm.amdgcn.ballot(i1 %inside)
  %goes_on.1 = icmp ne i32 %goes_on, 0
  br i1 %goes_on.1, label %choose, label %after_turns
after_turns:
  %number = and i32 %place, 16777215
  br label %next.rest.resume
next.rest.resume:
  br label %next.rest
next.rest:
  br label %next.rest.1
next.rest.1:
  ret void
choose:
  br i1 %inside, label %resume, label %end_of_turn
resume:
  %number.1 = and i32 %place, 16777215
  switch i32 %number.1, label %first_turn [i32 0, label %WAIT.resume]
first_turn:
  br label %WAIT
WAIT.resume:
  br label %WAIT
WAIT:
  %p1 = lshr i64 %d0.34, 63
  %p1.1 = trunc i64 %p1 to i32
  %p1.2 = and i32 %p1.1, 1
  %p1.3 = load atomic i64, ptr addrspace(3) inttoptr (i32 0 to ptr addrspace(3)) syncscope("workgroup") monotonic, align 8
  fence syncscope("workgroup") acquire
  %p1.4 = lshr i64 %p1.3, 63
  %p1.5 = trunc i64 %p1.4 to i32
  %p1.6 = and i32 %p1.5, 1
  %p1.7 = icmp ne i32 %p1.6, %p1.2
  br i1 %p1.7, label %next, label %WAIT.yield
WAIT.yield:
  br label %end_of_turn
next:
  %r1 = sub i32 63, %t
  %r0 = mul i32 %r1, 4
  %r0.1 = getelementptr i8, ptr addrspace(3) inttoptr (i32 8 to ptr addrspace(3)), i32 %r0
  %r0.2 = load i32, ptr addrspace(3) %r0.1, align 4
  %st.2 = inttoptr i64 %out.3 to ptr addrspace(1)
  store i32 %r0.2, ptr addrspace(1) %st.2, align 4
  br label %leave
leave:
  br label %end_of_turn
end_of_turn:
  %place.1 = phi i32 [%place, %choose], [16777216, %WAIT.yield], [83886080, %leave]
  call void @llvm.amdgcn.wave.barrier()
  br label %turn
}

attributes #0 = { convergent nounwind "target-cpu"="gfx1100" "uniform-work-group-size"="true" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
