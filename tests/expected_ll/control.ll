target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

define protected amdgpu_kernel void @"control"(i64 %in, i64 %out) #0 "amdgpu-flat-work-group-size"="1,1024" {
start:
  %r0 = alloca i32, addrspace(5)
  %r0.slot = alloca i32, addrspace(5)
  %out.slot = alloca i64, addrspace(5)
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
  br i1 true, label %then, label %endif
then:
  %r0.1 = call { i32 } @"factorial.func"(i32 %a.2)
  %r0.2 = extractvalue { i32 } %r0.1, 0
  store i32 %r0.2, ptr addrspace(5) %r0
  br label %called
unused:
  br label %endif
endif:
  call void @llvm.trap()
  unreachable
called:
  %r0.3 = load i32, ptr addrspace(5) %r0
  store i64 %out.3, ptr addrspace(5) %out.slot
  store i32 %r0.3, ptr addrspace(5) %r0.slot
  switch i32 %a.3, label %ODD [i32 0, label %EVEN]
ODD:
  %r0.4 = load i32, ptr addrspace(5) %r0.slot
  %r0.5 = add i32 %r0.4, 1000
  store i32 %r0.5, ptr addrspace(5) %r0.slot
  br label %EVEN
EVEN:
  %out.4 = load i64, ptr addrspace(5) %out.slot
  %st = inttoptr i64 %out.4 to ptr addrspace(1)
  %r0.6 = load i32, ptr addrspace(5) %r0.slot
  store i32 %r0.6, ptr addrspace(1) %st, align 4
  br label %exit
exit:
  ret void
}

define internal { i32 } @"factorial.func"(i32 %n) #0 {
start:
  %product.slot = alloca i32, addrspace(5)
  %more = icmp ugt i32 %n, 1
  store i32 1, ptr addrspace(5) %product.slot
  br i1 %more, label %endif_more, label %if_more
if_more:
  br label %exit
endif_more:
  %less = sub i32 %n, 1
  %product = call { i32 } @"factorial.func"(i32 %less)
  %product.1 = extractvalue { i32 } %product, 0
  %product.2 = mul i32 %product.1, %n
  store i32 %product.2, ptr addrspace(5) %product.slot
  br label %exit
exit:
  %product.3 = load i32, ptr addrspace(5) %product.slot
  %result = insertvalue { i32 } poison, i32 %product.3, 0
  ret { i32 } %result
}

attributes #0 = { convergent nounwind "target-cpu"="gfx1100" "uniform-work-group-size"="true" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
