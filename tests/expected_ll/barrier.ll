target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

define protected amdgpu_kernel void @"barrier"(i64 %in, i64 %out) #0 "amdgpu-flat-work-group-size"="1,1024" "amdgpu-lds-size"="392" {
start:
  %r1.slot = alloca i32, addrspace(5)
  %a.slot = alloca i32, addrspace(5)
  %bar.17 = alloca i32, addrspace(5)
  %bar.25 = alloca i64, addrspace(5)
  %bar.44 = alloca i32, addrspace(5)
  %bar.75 = alloca i32, addrspace(5)
  %bar.83 = alloca i64, addrspace(5)
  %bar.102 = alloca i32, addrspace(5)
  %out.slot = alloca i64, addrspace(5)
  store i64 0, ptr addrspace(3) inttoptr (i32 128 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 136 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 144 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 152 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 160 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 168 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 176 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 184 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 192 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 200 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 208 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 216 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 224 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 232 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 240 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 248 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 256 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 264 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 272 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 280 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 288 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 296 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 304 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 312 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 320 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 328 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 336 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 344 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 352 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 360 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 368 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 376 to ptr addrspace(3)), align 8
  store i64 0, ptr addrspace(3) inttoptr (i32 384 to ptr addrspace(3)), align 8
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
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
  %r2 = and i32 %t, 31
  %r1 = mul i32 %r2, 4
  %p0 = icmp ult i32 %t, 32
  store i64 %out.3, ptr addrspace(5) %out.slot
  store i32 %a.2, ptr addrspace(5) %a.slot
  store i32 %r1, ptr addrspace(5) %r1.slot
  br i1 %p0, label %if_p0, label %endif_p0
if_p0:
  %r1.1 = load i32, ptr addrspace(5) %r1.slot
  %st = inttoptr i32 %r1.1 to ptr addrspace(3)
  %a.4 = load i32, ptr addrspace(5) %a.slot
  store i32 %a.4, ptr addrspace(3) %st, align 4
  %bar = call i32 @llvm.amdgcn.workitem.id.z()
  %bar.1 = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %bar.2 = getelementptr i8, ptr addrspace(4) %bar.1, i64 14
  %bar.3 = load i16, ptr addrspace(4) %bar.2, align 2, !invariant.load !{}, !range !{i16 1, i16 1025}, !noundef !{}
  %bar.4 = zext i16 %bar.3 to i32
  %bar.5 = mul i32 %bar, %bar.4
  %bar.6 = call i32 @llvm.amdgcn.workitem.id.y()
  %bar.7 = add i32 %bar.5, %bar.6
  %bar.8 = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %bar.9 = getelementptr i8, ptr addrspace(4) %bar.8, i64 12
  %bar.10 = load i16, ptr addrspace(4) %bar.9, align 2, !invariant.load !{}, !range !{i16 1, i16 1025}, !noundef !{}
  %bar.11 = zext i16 %bar.10 to i32
  %bar.12 = mul i32 %bar.11, 1
  %bar.13 = call i32 @llvm.amdgcn.workitem.id.x()
  %bar.14 = mul i32 %bar.7, %bar.12
  %bar.15 = add i32 %bar.13, %bar.14
  %bar.16 = lshr i32 %bar.15, 5
  store i32 0, ptr addrspace(5) %bar.17
  %bar.18 = call i32 @llvm.amdgcn.ballot(i1 true)
  %bar.19 = call i32 @llvm.cttz(i32 %bar.18, i1 true)
  fence syncscope("workgroup") release
  %bar.20 = call range(i32 0, 32) i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %bar.21 = call i32 @llvm.amdgcn.ballot(i1 true)
  %bar.22 = call i32 @llvm.cttz(i32 %bar.21, i1 true)
  %bar.23 = icmp eq i32 %bar.20, %bar.22
  br i1 %bar.23, label %then, label %endif
then:
  %bar.24 = load atomic i64, ptr addrspace(3) inttoptr (i32 144 to ptr addrspace(3)) syncscope("workgroup") monotonic, align 8
  store i64 %bar.24, ptr addrspace(5) %bar.25
  br label %loop
loop:
  %bar.26 = load i64, ptr addrspace(5) %bar.25
  %bar.27 = add i64 %bar.26, 4294967296
  %bar.28 = lshr i64 %bar.27, 32
  %bar.29 = trunc i64 %bar.28 to i32
  %bar.30 = and i32 %bar.29, 255
  %bar.31 = icmp uge i32 %bar.30, 2
  %bar.32 = select i1 %bar.31, i64 0, i64 %bar.27
  %bar.33 = cmpxchg ptr addrspace(3) inttoptr (i32 144 to ptr addrspace(3)), i64 %bar.26, i64 %bar.32 syncscope("workgroup") acq_rel acquire, align 8
  %bar.34 = extractvalue { i64, i1 } %bar.33, 0
  store i64 %bar.34, ptr addrspace(5) %bar.25
  %bar.35 = icmp eq i64 %bar.34, %bar.26
  br i1 %bar.35, label %endloop, label %stay
stay:
  br label %loop
endloop:
  %bar.36 = load i64, ptr addrspace(5) %bar.25
  %bar.37 = add i64 %bar.36, 4294967296
  %bar.38 = lshr i64 %bar.37, 32
  %bar.39 = trunc i64 %bar.38 to i32
  %bar.40 = and i32 %bar.39, 255
  %bar.41 = icmp uge i32 %bar.40, 2
  %bar.42 = trunc i64 %bar.37 to i32
  %bar.43 = select i1 %bar.41, i32 %bar.42, i32 0
  store i32 %bar.43, ptr addrspace(5) %bar.44
  %bar.45 = lshr i64 %bar.37, 40
  %bar.46 = trunc i64 %bar.45 to i32
  %bar.47 = or i32 %bar.46, -2147483648
  br label %loop.1
loop.1:
  %bar.48 = load i32, ptr addrspace(5) %bar.44
  %bar.49 = icmp eq i32 %bar.48, 0
  br i1 %bar.49, label %endloop.1, label %stay.1
stay.1:
  %bar.50 = call i32 @llvm.cttz(i32 %bar.48, i1 true)
  %bar.51 = mul i32 %bar.50, 4
  %bar.52 = getelementptr i8, ptr addrspace(3) inttoptr (i32 264 to ptr addrspace(3)), i32 %bar.51
  store atomic i32 %bar.47, ptr addrspace(3) %bar.52 syncscope("workgroup") release, align 4
  %bar.53 = sub i32 %bar.48, 1
  %bar.54 = and i32 %bar.48, %bar.53
  store i32 %bar.54, ptr addrspace(5) %bar.44
  br label %loop.1
endloop.1:
  br label %endif
endif:
  fence syncscope("wavefront") release
  call void @llvm.amdgcn.wave.barrier()
  fence syncscope("wavefront") acquire
  fence syncscope("workgroup") acquire
  br label %endif_p0
endif_p0:
  br i1 %p0, label %endif_p0.1, label %if_p0.1
if_p0.1:
  %bar.55 = call i32 @llvm.amdgcn.workitem.id.z()
  %bar.56 = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %bar.57 = getelementptr i8, ptr addrspace(4) %bar.56, i64 14
  %bar.58 = load i16, ptr addrspace(4) %bar.57, align 2, !invariant.load !{}, !range !{i16 1, i16 1025}, !noundef !{}
  %bar.59 = zext i16 %bar.58 to i32
  %bar.60 = mul i32 %bar.55, %bar.59
  %bar.61 = call i32 @llvm.amdgcn.workitem.id.y()
  %bar.62 = add i32 %bar.60, %bar.61
  %bar.63 = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %bar.64 = getelementptr i8, ptr addrspace(4) %bar.63, i64 12
  %bar.65 = load i16, ptr addrspace(4) %bar.64, align 2, !invariant.load !{}, !range !{i16 1, i16 1025}, !noundef !{}
  %bar.66 = zext i16 %bar.65 to i32
  %bar.67 = mul i32 %bar.66, 1
  %bar.68 = call i32 @llvm.amdgcn.workitem.id.x()
  %bar.69 = mul i32 %bar.62, %bar.67
  %bar.70 = add i32 %bar.68, %bar.69
  %bar.71 = lshr i32 %bar.70, 5
  %bar.72 = shl i32 1, %bar.71
  %bar.73 = zext i32 %bar.72 to i64
  %bar.74 = or i64 4294967296, %bar.73
  store i32 0, ptr addrspace(5) %bar.75
  %bar.76 = call i32 @llvm.amdgcn.ballot(i1 true)
  %bar.77 = call i32 @llvm.cttz(i32 %bar.76, i1 true)
  fence syncscope("workgroup") release
  %bar.78 = call range(i32 0, 32) i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %bar.79 = call i32 @llvm.amdgcn.ballot(i1 true)
  %bar.80 = call i32 @llvm.cttz(i32 %bar.79, i1 true)
  %bar.81 = icmp eq i32 %bar.78, %bar.80
  br i1 %bar.81, label %then.1, label %endif.1
then.1:
  %bar.82 = load atomic i64, ptr addrspace(3) inttoptr (i32 144 to ptr addrspace(3)) syncscope("workgroup") monotonic, align 8
  store i64 %bar.82, ptr addrspace(5) %bar.83
  br label %loop.2
loop.2:
  %bar.84 = load i64, ptr addrspace(5) %bar.83
  %bar.85 = add i64 %bar.84, %bar.74
  %bar.86 = lshr i64 %bar.85, 32
  %bar.87 = trunc i64 %bar.86 to i32
  %bar.88 = and i32 %bar.87, 255
  %bar.89 = icmp uge i32 %bar.88, 2
  %bar.90 = select i1 %bar.89, i64 0, i64 %bar.85
  %bar.91 = cmpxchg ptr addrspace(3) inttoptr (i32 144 to ptr addrspace(3)), i64 %bar.84, i64 %bar.90 syncscope("workgroup") acq_rel acquire, align 8
  %bar.92 = extractvalue { i64, i1 } %bar.91, 0
  store i64 %bar.92, ptr addrspace(5) %bar.83
  %bar.93 = icmp eq i64 %bar.92, %bar.84
  br i1 %bar.93, label %endloop.2, label %stay.2
stay.2:
  br label %loop.2
endloop.2:
  %bar.94 = load i64, ptr addrspace(5) %bar.83
  %bar.95 = add i64 %bar.94, %bar.74
  %bar.96 = lshr i64 %bar.95, 32
  %bar.97 = trunc i64 %bar.96 to i32
  %bar.98 = and i32 %bar.97, 255
  %bar.99 = icmp uge i32 %bar.98, 2
  %bar.100 = trunc i64 %bar.95 to i32
  %bar.101 = select i1 %bar.99, i32 %bar.100, i32 0
  store i32 %bar.101, ptr addrspace(5) %bar.102
  %bar.103 = lshr i64 %bar.95, 40
  %bar.104 = trunc i64 %bar.103 to i32
  %bar.105 = or i32 %bar.104, -2147483648
  br label %loop.3
loop.3:
  %bar.106 = load i32, ptr addrspace(5) %bar.102
  %bar.107 = icmp eq i32 %bar.106, 0
  br i1 %bar.107, label %endloop.3, label %stay.3
stay.3:
  %bar.108 = call i32 @llvm.cttz(i32 %bar.106, i1 true)
  %bar.109 = mul i32 %bar.108, 4
  %bar.110 = getelementptr i8, ptr addrspace(3) inttoptr (i32 264 to ptr addrspace(3)), i32 %bar.109
  store atomic i32 %bar.105, ptr addrspace(3) %bar.110 syncscope("workgroup") release, align 4
  %bar.111 = sub i32 %bar.106, 1
  %bar.112 = and i32 %bar.106, %bar.111
  store i32 %bar.112, ptr addrspace(5) %bar.102
  br label %loop.3
endloop.3:
  %bar.113 = mul i32 %bar.71, 4
  %bar.114 = getelementptr i8, ptr addrspace(3) inttoptr (i32 264 to ptr addrspace(3)), i32 %bar.113
  br label %loop.4
loop.4:
  %bar.115 = load atomic i32, ptr addrspace(3) %bar.114 syncscope("workgroup") monotonic, align 4
  store i32 %bar.115, ptr addrspace(5) %bar.75
  %bar.116 = load i32, ptr addrspace(5) %bar.75
  %bar.117 = icmp ne i32 %bar.116, 0
  br i1 %bar.117, label %endloop.4, label %stay.4
stay.4:
  call void @llvm.amdgcn.s.sleep(i32 1)
  br label %loop.4
endloop.4:
  store atomic i32 0, ptr addrspace(3) %bar.114 syncscope("workgroup") monotonic, align 4
  br label %endif.1
endif.1:
  fence syncscope("wavefront") release
  call void @llvm.amdgcn.wave.barrier()
  fence syncscope("wavefront") acquire
  fence syncscope("workgroup") acquire
  %r1.2 = load i32, ptr addrspace(5) %r1.slot
  %a.5 = inttoptr i32 %r1.2 to ptr addrspace(3)
  %a.6 = load i32, ptr addrspace(3) %a.5, align 4
  store i32 %a.6, ptr addrspace(5) %a.slot
  br label %endif_p0.1
endif_p0.1:
  %a.7 = load i32, ptr addrspace(5) %a.slot
  %p1 = icmp ugt i32 %a.7, 6
  %r0 = load i32, ptr addrspace(3) inttoptr (i32 128 to ptr addrspace(3)), align 4
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  br i1 %p1, label %then.2, label %endif.2
then.2:
  %r0.1 = atomicrmw add ptr addrspace(3) inttoptr (i32 128 to ptr addrspace(3)), i32 1 syncscope("workgroup") monotonic, align 4
  br label %endif.2
endif.2:
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %r0.2 = load i32, ptr addrspace(3) inttoptr (i32 128 to ptr addrspace(3)), align 4
  %r0.3 = sub i32 %r0.2, %r0
  %r0.4 = add i32 %r0.3, %a.7
  %out.4 = load i64, ptr addrspace(5) %out.slot
  %st.1 = inttoptr i64 %out.4 to ptr addrspace(1)
  store i32 %r0.4, ptr addrspace(1) %st.1, align 4
  br label %exit
exit:
  ret void
}

attributes #0 = { convergent nounwind "target-cpu"="gfx1100" "uniform-work-group-size"="true" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
