target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

define protected amdgpu_kernel void @"control"(i64 %in, i64 %out) #0 "amdgpu-flat-work-group-size"="1,1024" {
start:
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
  br i1 true, label %call, label %other_callee
other_callee:
  call void @llvm.trap()
  unreachable
call:
  %r0 = call { i32 } @"factorial.func"(i32 %a.2)
  %r0.1 = extractvalue { i32 } %r0, 0
  br label %called
called:
  switch i32 %a.3, label %ODD [i32 0, label %EVEN]
ODD:
  %r0.2 = add i32 %r0.1, 1000
  br label %EVEN
EVEN:
  %r0.3 = phi i32 [%r0.1, %called], [%r0.2, %ODD]
  %st = inttoptr i64 %out.3 to ptr addrspace(1)
  store i32 %r0.3, ptr addrspace(1) %st, align 4
  ret void
}

define internal { i32 } @"factorial.func"(i32 %n) #0 {
start:
  %more = icmp ugt i32 %n, 1
  br i1 %more, label %next, label %exit
next:
  %less = sub i32 %n, 1
  %product = call { i32 } @"factorial.func"(i32 %less)
  %product.1 = extractvalue { i32 } %product, 0
  %product.2 = mul i32 %product.1, %n
  br label %exit
exit:
  %product.3 = phi i32 [1, %start], [%product.2, %next]
  %ret = insertvalue { i32 } poison, i32 %product.3, 0
  ret { i32 } %ret
}

attributes #0 = { convergent nounwind "target-cpu"="gfx1100" "uniform-work-group-size"="true" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
