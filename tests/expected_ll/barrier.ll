target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

define protected amdgpu_kernel void @"barrier"(i64 %in, i64 %out) #0 "amdgpu-flat-work-group-size"="1,1024" "amdgpu-lds-size"="392" {
start:
  %bar.5 = alloca i64, addrspace(5)
  %bar.24 = alloca i32, addrspace(5)
  %bar.60 = alloca i64, addrspace(5)
  %bar.79 = alloca i32, addrspace(5)
  %bar.90 = alloca i32, addrspace(5)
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
  br i1 %p0, label %if_p0, label %endif_p0
if_p0:
  %st = inttoptr i32 %r1 to ptr addrspace(3)
  store i32 %a.2, ptr addrspace(3) %st, align 4
  fence syncscope("workgroup") release
  %bar = call range(i32 0, 32) i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %bar.1 = call i32 @llvm.amdgcn.ballot(i1 true)
  %bar.2 = call i32 @llvm.cttz(i32 %bar.1, i1 true)
  %bar.3 = icmp eq i32 %bar, %bar.2
  br i1 %bar.3, label %then, label %endif
then:
  %bar.4 = load atomic i64, ptr addrspace(3) inttoptr (i32 144 to ptr addrspace(3)) syncscope("workgroup") monotonic, align 8
  store i64 %bar.4, ptr addrspace(5) %bar.5
  br label %loop
loop:
  %bar.6 = load i64, ptr addrspace(5) %bar.5
  %bar.7 = add i64 %bar.6, 4294967296
  %bar.8 = lshr i64 %bar.7, 32
  %bar.9 = trunc i64 %bar.8 to i32
  %bar.10 = and i32 %bar.9, 255
  %bar.11 = icmp uge i32 %bar.10, 2
  %bar.12 = select i1 %bar.11, i64 0, i64 %bar.7
  %bar.13 = cmpxchg ptr addrspace(3) inttoptr (i32 144 to ptr addrspace(3)), i64 %bar.6, i64 %bar.12 syncscope("workgroup") acq_rel acquire, align 8
  %bar.14 = extractvalue { i64, i1 } %bar.13, 0
  store i64 %bar.14, ptr addrspace(5) %bar.5
  %bar.15 = icmp eq i64 %bar.14, %bar.6
  br i1 %bar.15, label %endloop, label %stay
stay:
  br label %loop
endloop:
  %bar.16 = load i64, ptr addrspace(5) %bar.5
  %bar.17 = add i64 %bar.16, 4294967296
  %bar.18 = lshr i64 %bar.17, 32
  %bar.19 = trunc i64 %bar.18 to i32
  %bar.20 = and i32 %bar.19, 255
  %bar.21 = icmp uge i32 %bar.20, 2
  %bar.22 = trunc i64 %bar.17 to i32
  %bar.23 = select i1 %bar.21, i32 %bar.22, i32 0
  store i32 %bar.23, ptr addrspace(5) %bar.24
  %bar.25 = lshr i64 %bar.17, 40
  %bar.26 = trunc i64 %bar.25 to i32
  %bar.27 = or i32 %bar.26, -2147483648
  br label %loop.1
loop.1:
  %bar.28 = load i32, ptr addrspace(5) %bar.24
  %bar.29 = icmp eq i32 %bar.28, 0
  br i1 %bar.29, label %endloop.1, label %stay.1
stay.1:
  %bar.30 = call i32 @llvm.cttz(i32 %bar.28, i1 true)
  %bar.31 = mul i32 %bar.30, 4
  %bar.32 = getelementptr i8, ptr addrspace(3) inttoptr (i32 264 to ptr addrspace(3)), i32 %bar.31
  store atomic i32 %bar.27, ptr addrspace(3) %bar.32 syncscope("workgroup") release, align 4
  %bar.33 = sub i32 %bar.28, 1
  %bar.34 = and i32 %bar.28, %bar.33
  store i32 %bar.34, ptr addrspace(5) %bar.24
  br label %loop.1
endloop.1:
  br label %endif
endif:
  fence syncscope("wavefront") release
  call void @llvm.amdgcn.wave.barrier()
  fence syncscope("wavefront") acquire
  br label %endif_p0
endif_p0:
  br i1 %p0, label %endif_p0.1, label %if_p0.1
if_p0.1:
  %bar.35 = call i32 @llvm.amdgcn.workitem.id.z()
  %bar.36 = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %bar.37 = getelementptr i8, ptr addrspace(4) %bar.36, i64 14
  %bar.38 = load i16, ptr addrspace(4) %bar.37, align 2, !invariant.load !{}, !range !{i16 1, i16 1025}, !noundef !{}
  %bar.39 = zext i16 %bar.38 to i32
  %bar.40 = mul i32 %bar.35, %bar.39
  %bar.41 = call i32 @llvm.amdgcn.workitem.id.y()
  %bar.42 = add i32 %bar.40, %bar.41
  %bar.43 = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %bar.44 = getelementptr i8, ptr addrspace(4) %bar.43, i64 12
  %bar.45 = load i16, ptr addrspace(4) %bar.44, align 2, !invariant.load !{}, !range !{i16 1, i16 1025}, !noundef !{}
  %bar.46 = zext i16 %bar.45 to i32
  %bar.47 = mul i32 %bar.46, 1
  %bar.48 = call i32 @llvm.amdgcn.workitem.id.x()
  %bar.49 = mul i32 %bar.42, %bar.47
  %bar.50 = add i32 %bar.48, %bar.49
  %bar.51 = lshr i32 %bar.50, 5
  %bar.52 = shl i32 1, %bar.51
  %bar.53 = zext i32 %bar.52 to i64
  %bar.54 = or i64 4294967296, %bar.53
  fence syncscope("workgroup") release
  %bar.55 = call range(i32 0, 32) i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %bar.56 = call i32 @llvm.amdgcn.ballot(i1 true)
  %bar.57 = call i32 @llvm.cttz(i32 %bar.56, i1 true)
  %bar.58 = icmp eq i32 %bar.55, %bar.57
  br i1 %bar.58, label %then.1, label %endif.1
then.1:
  %bar.59 = load atomic i64, ptr addrspace(3) inttoptr (i32 144 to ptr addrspace(3)) syncscope("workgroup") monotonic, align 8
  store i64 %bar.59, ptr addrspace(5) %bar.60
  br label %loop.2
loop.2:
  %bar.61 = load i64, ptr addrspace(5) %bar.60
  %bar.62 = add i64 %bar.61, %bar.54
  %bar.63 = lshr i64 %bar.62, 32
  %bar.64 = trunc i64 %bar.63 to i32
  %bar.65 = and i32 %bar.64, 255
  %bar.66 = icmp uge i32 %bar.65, 2
  %bar.67 = select i1 %bar.66, i64 0, i64 %bar.62
  %bar.68 = cmpxchg ptr addrspace(3) inttoptr (i32 144 to ptr addrspace(3)), i64 %bar.61, i64 %bar.67 syncscope("workgroup") acq_rel acquire, align 8
  %bar.69 = extractvalue { i64, i1 } %bar.68, 0
  store i64 %bar.69, ptr addrspace(5) %bar.60
  %bar.70 = icmp eq i64 %bar.69, %bar.61
  br i1 %bar.70, label %endloop.2, label %stay.2
stay.2:
  br label %loop.2
endloop.2:
  %bar.71 = load i64, ptr addrspace(5) %bar.60
  %bar.72 = add i64 %bar.71, %bar.54
  %bar.73 = lshr i64 %bar.72, 32
  %bar.74 = trunc i64 %bar.73 to i32
  %bar.75 = and i32 %bar.74, 255
  %bar.76 = icmp uge i32 %bar.75, 2
  %bar.77 = trunc i64 %bar.72 to i32
  %bar.78 = select i1 %bar.76, i32 %bar.77, i32 0
  store i32 %bar.78, ptr addrspace(5) %bar.79
  %bar.80 = lshr i64 %bar.72, 40
  %bar.81 = trunc i64 %bar.80 to i32
  %bar.82 = or i32 %bar.81, -2147483648
  br label %loop.3
loop.3:
  %bar.83 = load i32, ptr addrspace(5) %bar.79
  %bar.84 = icmp eq i32 %bar.83, 0
  br i1 %bar.84, label %endloop.3, label %stay.3
stay.3:
  %bar.85 = call i32 @llvm.cttz(i32 %bar.83, i1 true)
  %bar.86 = mul i32 %bar.85, 4
  %bar.87 = getelementptr i8, ptr addrspace(3) inttoptr (i32 264 to ptr addrspace(3)), i32 %bar.86
  store atomic i32 %bar.82, ptr addrspace(3) %bar.87 syncscope("workgroup") release, align 4
  %bar.88 = sub i32 %bar.83, 1
  %bar.89 = and i32 %bar.83, %bar.88
  store i32 %bar.89, ptr addrspace(5) %bar.79
  br label %loop.3
endloop.3:
  br label %endif.1
endif.1:
  fence syncscope("wavefront") release
  call void @llvm.amdgcn.wave.barrier()
  fence syncscope("wavefront") acquire
  br label %loop.4
loop.4:
  store i32 0, ptr addrspace(5) %bar.90
  %bar.91 = call i32 @llvm.amdgcn.ballot(i1 true)
  %bar.92 = call i32 @llvm.cttz(i32 %bar.91, i1 true)
  %bar.93 = call range(i32 0, 32) i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %bar.94 = call i32 @llvm.amdgcn.ballot(i1 true)
  %bar.95 = call i32 @llvm.cttz(i32 %bar.94, i1 true)
  %bar.96 = icmp eq i32 %bar.93, %bar.95
  br i1 %bar.96, label %then.2, label %endif.2
then.2:
  %bar.97 = call i32 @llvm.amdgcn.workitem.id.z()
  %bar.98 = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %bar.99 = getelementptr i8, ptr addrspace(4) %bar.98, i64 14
  %bar.100 = load i16, ptr addrspace(4) %bar.99, align 2, !invariant.load !{}, !range !{i16 1, i16 1025}, !noundef !{}
  %bar.101 = zext i16 %bar.100 to i32
  %bar.102 = mul i32 %bar.97, %bar.101
  %bar.103 = call i32 @llvm.amdgcn.workitem.id.y()
  %bar.104 = add i32 %bar.102, %bar.103
  %bar.105 = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %bar.106 = getelementptr i8, ptr addrspace(4) %bar.105, i64 12
  %bar.107 = load i16, ptr addrspace(4) %bar.106, align 2, !invariant.load !{}, !range !{i16 1, i16 1025}, !noundef !{}
  %bar.108 = zext i16 %bar.107 to i32
  %bar.109 = mul i32 %bar.108, 1
  %bar.110 = call i32 @llvm.amdgcn.workitem.id.x()
  %bar.111 = mul i32 %bar.104, %bar.109
  %bar.112 = add i32 %bar.110, %bar.111
  %bar.113 = lshr i32 %bar.112, 5
  %bar.114 = mul i32 %bar.113, 4
  %bar.115 = getelementptr i8, ptr addrspace(3) inttoptr (i32 264 to ptr addrspace(3)), i32 %bar.114
  %bar.116 = atomicrmw xchg ptr addrspace(3) %bar.115, i32 0 syncscope("workgroup") monotonic, align 4
  store i32 %bar.116, ptr addrspace(5) %bar.90
  br label %endif.2
endif.2:
  fence syncscope("wavefront") release
  call void @llvm.amdgcn.wave.barrier()
  fence syncscope("wavefront") acquire
  fence syncscope("workgroup") acquire
  %bar.117 = load i32, ptr addrspace(5) %bar.90
  %bar.118 = shl i32 %bar.92, 2
  %bar.119 = call i32 @llvm.amdgcn.ds.bpermute(i32 %bar.118, i32 %bar.117)
  %bar.120 = and i32 %bar.119, 2147483647
  %bar.121 = icmp ne i32 %bar.119, 0
  %bar.122 = call i32 @llvm.amdgcn.ballot(i1 %bar.121)
  %bar.123 = icmp ne i32 %bar.122, 0
  br i1 %bar.123, label %endloop.4, label %stay.4
stay.4:
  call void @llvm.amdgcn.s.sleep(i32 1)
  br label %loop.4
endloop.4:
  %a.4 = inttoptr i32 %r1 to ptr addrspace(3)
  %a.5 = load i32, ptr addrspace(3) %a.4, align 4
  br label %endif_p0.1
endif_p0.1:
  %a.6 = phi i32 [%a.2, %endif_p0], [%a.5, %endloop.4]
  %p1 = icmp ugt i32 %a.6, 6
  %r0 = load i32, ptr addrspace(3) inttoptr (i32 128 to ptr addrspace(3)), align 4
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  br i1 %p1, label %then.3, label %endif.3
then.3:
  %r0.1 = atomicrmw add ptr addrspace(3) inttoptr (i32 128 to ptr addrspace(3)), i32 1 syncscope("workgroup") monotonic, align 4
  br label %endif.3
endif.3:
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %r0.2 = load i32, ptr addrspace(3) inttoptr (i32 128 to ptr addrspace(3)), align 4
  %r0.3 = sub i32 %r0.2, %r0
  %r0.4 = add i32 %r0.3, %a.6
  %st.1 = inttoptr i64 %out.3 to ptr addrspace(1)
  store i32 %r0.4, ptr addrspace(1) %st.1, align 4
  ret void
}

attributes #0 = { convergent nounwind "target-cpu"="gfx1100" "uniform-work-group-size"="true" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
