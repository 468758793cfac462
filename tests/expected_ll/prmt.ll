target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

define protected amdgpu_kernel void @"prmt"(i64 %words, i64 %selectors, i64 %results) #0 "amdgpu-flat-work-group-size"="1,1024" {
start:
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %offset = zext i32 %thread to i64
  %offset.1 = mul i64 %offset, 4
  %a = inttoptr i64 %words to ptr addrspace(1)
  %a.1 = load i32, ptr addrspace(1) %a, align 4
  %b = inttoptr i64 %words to ptr addrspace(1)
  %b.1 = getelementptr i8, ptr addrspace(1) %b, i64 4
  %b.2 = load i32, ptr addrspace(1) %b.1, align 4
  %address = add i64 %selectors, %offset.1
  %selector = inttoptr i64 %address to ptr addrspace(1)
  %selector.1 = load i32, ptr addrspace(1) %selector, align 4
  %result = and i32 %selector.1, 1799
  %result.1 = lshr i32 %selector.1, 4
  %result.2 = and i32 %result.1, 1799
  %result.3 = call i32 @llvm.amdgcn.perm(i32 %result.2, i32 %result, i32 83952640)
  %result.4 = call i32 @llvm.amdgcn.perm(i32 %b.2, i32 %a.1, i32 %result.3)
  %result.5 = and i32 %selector.1, 34952
  %result.6 = shl i32 %result.5, 8
  %result.7 = or i32 %result.5, %result.6
  %result.8 = and i32 %result.7, 8913032
  %result.9 = lshr i32 %result.8, 3
  %result.10 = shl i32 %result.8, 1
  %result.11 = or i32 %result.9, %result.10
  %result.12 = and i32 %result.11, 16843009
  %result.13 = mul i32 %result.12, 255
  %result.14 = shl i32 %result.4, 8
  %result.15 = call i32 @llvm.amdgcn.perm(i32 %result.14, i32 %result.4, i32 151717898)
  %result.16 = and i32 %result.15, %result.13
  %result.17 = xor i32 %result.13, -1
  %result.18 = and i32 %result.4, %result.17
  %result.19 = or i32 %result.16, %result.18
  %address.1 = add i64 %results, %offset.1
  %st = inttoptr i64 %address.1 to ptr addrspace(1)
  store i32 %result.19, ptr addrspace(1) %st, align 4
  ret void
}

attributes #0 = { convergent nounwind "target-cpu"="gfx1100" "uniform-work-group-size"="true" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
