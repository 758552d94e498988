; Modules on which a correct LLVM changes what a naive interpreter sees. None may be blamed.
; Each begins at a line `;; NAME`, which may go on with the passes to run in place of -O2.
; The next line has a part of what cfgcut must say of it.

; ---- A function that LLVM knows is taken as opaque.

;; opencl-fabs
; says: does the same
target triple = "amdgcn-amd-amdhsa"
declare float @_Z4fabsf(float) nounwind willreturn memory(none)
define float @f(float %x) {
  %r = call float @_Z4fabsf(float %x)
  ret float %r
}

;; opencl-pow-with-a-body
; says: renamed or marked `nobuiltin`
target triple = "amdgcn-amd-amdhsa"
define float @_Z3powff(float %x, float %y) noinline {
  %r = fsub float %x, %y
  ret float %r
}
define float @f(float %x) {
  %r = call float @_Z3powff(float %x, float 2.0)
  ret float %r
}

;; internal-function-with-a-library-name instcombine
; says: renamed or marked `nobuiltin`
target triple = "x86_64-pc-linux-gnu"
define internal i32 @abs(i32 %x) {
  %r = xor i32 %x, 5
  ret i32 %r
}
define i32 @f(i32 %x) {
  %r = call i32 @abs(i32 %x)
  ret i32 %r
}

;; call-that-the-compiler-adds-has-a-body
; says: renamed or marked `nobuiltin`
target triple = "x86_64-pc-linux-gnu"
@line = private constant [4 x i8] c"hi\0A\00"
declare i32 @printf(ptr, ...)
define i32 @puts(ptr %text) noinline {
  ret i32 0
}
define void @f() {
  call i32 (ptr, ...) @printf(ptr @line)
  ret void
}

;; isdigit
; says: renamed or marked `nobuiltin`
target triple = "x86_64-pc-linux-gnu"
declare i32 @isdigit(i32)
define i32 @f(i32 %x) {
  %r = call i32 @isdigit(i32 %x)
  ret i32 %r
}

;; strncmp-of-nothing
; says: renamed or marked `nobuiltin`
target triple = "x86_64-pc-linux-gnu"
declare i32 @strncmp(ptr, ptr, i64)
define i32 @f(ptr %a, ptr %b) {
  %r = call i32 @strncmp(ptr %a, ptr %b, i64 0)
  ret i32 %r
}

;; getenv-is-read-only
; says: the compiler knows @getenv
target triple = "x86_64-pc-linux-gnu"
declare ptr @getenv(ptr)
define i32 @f(ptr %name) {
  %a = call ptr @getenv(ptr %name)
  %b = call ptr @getenv(ptr %name)
  %same = icmp eq ptr %a, %b
  %r = zext i1 %same to i32
  ret i32 %r
}

;; fopen-returns-fresh-memory
; says: renamed or marked `nobuiltin`
target triple = "x86_64-pc-linux-gnu"
declare ptr @fopen(ptr, ptr)
define void @f(ptr %name, i32 %x) {
  %file = call ptr @fopen(ptr %name, ptr %name)
  store i32 %x, ptr %file
  ret void
}

;; terminate-does-not-return
; says: renamed or marked `nobuiltin`
target triple = "x86_64-pc-linux-gnu"
declare void @_ZSt9terminatev()
define i32 @f(i32 %x) {
  call void @_ZSt9terminatev()
  ret i32 %x
}

;; microsoft-new
; says: renamed or marked `nobuiltin`
target triple = "x86_64-pc-windows-msvc"
declare ptr @"??2@YAPEAX_K@Z"(i64)
define i32 @f(i32 %x) {
  %p = call ptr @"??2@YAPEAX_K@Z"(i64 4)
  store i32 %x, ptr %p
  ret i32 %x
}

;; sinpi-and-cospi
; says: the compiler knows @__sincospi_stret
target triple = "x86_64-apple-macosx10.15"
declare double @__sinpi(double) nounwind memory(none)
declare double @__cospi(double) nounwind memory(none)
define double @f(double %x) {
  %a = call double @__sinpi(double %x)
  %b = call double @__cospi(double %x)
  %r = fadd double %a, %b
  ret double %r
}

;; fmaximum-num
; says: renamed or marked `nobuiltin`
target triple = "x86_64-pc-linux-gnu"
declare double @fmaximum_num(double, double) nounwind willreturn memory(none)
define double @f(double %x, double %y) {
  %r = call double @fmaximum_num(double %x, double %y)
  ret double %r
}

;; nvvm-reflect
; says: does the same
target triple = "nvptx64-nvidia-cuda"
@key = private constant [11 x i8] c"__CUDA_FTZ\00"
declare i32 @__nvvm_reflect(ptr)
define i32 @f() {
  %r = call i32 @__nvvm_reflect(ptr @key)
  ret i32 %r
}

;; openmp-thread-number
; says: renamed or marked `nobuiltin`
declare i32 @omp_get_level()
define i32 @f() {
  %a = call i32 @omp_get_level()
  %b = call i32 @omp_get_level()
  %r = sub i32 %a, %b
  ret i32 %r
}
!llvm.module.flags = !{!0}
!0 = !{i32 7, !"openmp", i32 51}

; ---- An attribute, a flag or a hint is neither checked nor removed.

;; arcp
; says: the value returned is unknown
define float @f(float %x) {
  %y = fmul float %x, 41.0
  %r = fdiv arcp float %y, 41.0
  ret float %r
}

;; fast
; says: cannot check, so the fault may be the module's: fast
define float @f(float %x) {
  %a = fadd fast float %x, 16777216.0
  %b = fadd fast float %a, 1.0
  ret float %b
}

;; nnan-on-a-call
; says: the value returned is unknown
define i1 @f() {
  %x = call nnan float @get()
  %r = fcmp uno float %x, 0.0
  ret i1 %r
}
define weak float @get() {
  ret float 0x7FF8000000000000
}

;; nofpclass
; says: cannot check, so the fault may be the module's: nofpclass
define i1 @f(float nofpclass(zero) %x) {
  %r = fcmp oeq float %x, 0.0
  ret i1 %r
}

;; musttail
; says: cannot check, so the fault may be the module's: musttail
define internal i32 @get(ptr %p) noinline {
  %v = load i32, ptr %p
  ret i32 %v
}
define i32 @f(ptr %unused) {
  %a = alloca i32
  store i32 7, ptr %a
  %r = musttail call i32 @get(ptr %a)
  ret i32 %r
}

;; hint-to-vectorise
; says: cannot check, so the fault may be the module's: !llvm.loop.vectorize
target triple = "x86_64-pc-linux-gnu"
@terms = global [8 x float] [float 0x4170000000000000, float 1.0, float 1.0, float 1.0,
                             float 0xC170000000000000, float 1.0, float 1.0, float 1.0]
define float @f() {
top:
  br label %loop
loop:
  %i = phi i64 [ 0, %top ], [ %next, %loop ]
  %sum = phi float [ 0.0, %top ], [ %more, %loop ]
  %at = getelementptr float, ptr @terms, i64 %i
  %term = load float, ptr %at
  %more = fadd float %sum, %term
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, 8
  br i1 %done, label %out, label %loop, !llvm.loop !0
out:
  ret float %more
}
!0 = distinct !{!0, !1, !2, !3}
!1 = !{!"llvm.loop.vectorize.enable", i1 true}
!2 = !{!"llvm.loop.vectorize.width", i32 4}
!3 = !{!"llvm.loop.unroll.disable"}

;; assumed-alignment
; says: cannot check, so the fault may be the module's: the bundles
declare void @llvm.assume(i1)
define i64 @f(ptr %p) {
  %q = getelementptr i8, ptr %p, i64 1
  call void @llvm.assume(i1 true) [ "align"(ptr %q, i64 8) ]
  %address = ptrtoint ptr %q to i64
  %r = and i64 %address, 7
  ret i64 %r
}

;; available-externally
; says: does the same
@table = available_externally constant [4 x i32] [i32 3, i32 1, i32 4, i32 1]
define i32 @f(i2 %k) {
  %i = zext i2 %k to i64
  %at = getelementptr i32, ptr @table, i64 %i
  %r = load i32, ptr %at
  ret i32 %r
}

;; range-of-booleans
; says: does the same
define i1 @f(ptr %p) {
  %r = load i1, ptr %p, !range !0
  ret i1 %r
}
!0 = !{i1 true, i1 false}

;; range-twice
; says: the module returns poison
declare i32 @next()
define i1 @f() {
  %x = call range(i32 0, 100) i32 @next(), !range !0
  %r = icmp ult i32 %x, 4
  ret i1 %r
}
!0 = !{i32 0, i32 4}

;; range-of-an-address
; says: the value returned is unknown
define internal i64 @same(i64 range(i64 0, 1) %x) {
  ret i64 %x
}
define i1 @f(ptr %p) {
  %address = ptrtoint ptr %p to i64
  %x = call i64 @same(i64 %address)
  %r = icmp eq i64 %x, 0
  ret i1 %r
}

;; no-work-item-id
; says: does the same
target triple = "amdgcn-amd-amdhsa"
declare i32 @llvm.amdgcn.workitem.id.x()
define i32 @f() #0 {
  %r = call i32 @llvm.amdgcn.workitem.id.x()
  ret i32 %r
}
attributes #0 = { "amdgpu-no-workitem-id-x" }

;; store-to-constant-memory
; says: which is constant
target triple = "amdgcn-amd-amdhsa"
define i32 @f(ptr addrspace(4) %p, i32 %x) {
  %old = load i32, ptr addrspace(4) %p
  %flat = addrspacecast ptr addrspace(4) %p to ptr
  store i32 %x, ptr %flat
  %new = load i32, ptr addrspace(4) %p
  %r = sub i32 %new, %old
  ret i32 %r
}

;; sret-is-dereferenceable
; says: promises bytes through null
define weak void @maybe(ptr sret(i32) align 4 %p, i1 %c, ptr %out) {
top:
  br i1 %c, label %load, label %join
load:
  %v = load i32, ptr %p
  br label %join
join:
  %r = phi i32 [ %v, %load ], [ 0, %top ]
  store i32 %r, ptr %out
  ret void
}
define void @f(ptr %out) {
  call void @maybe(ptr sret(i32) null, i1 false, ptr %out)
  ret void
}

; ---- An unknown value is taken for the worst one.

;; saved-stack
; says: does the same
declare ptr @llvm.stacksave.p0()
declare void @show(ptr)
define void @f() {
  %unused = alloca i32
  %top = call ptr @llvm.stacksave.p0()
  call void @show(ptr %top)
  ret void
}

;; long-loop-for-a-wide-division require<libcall-lowering-info>,function(expand-ir-insts)
; says: run natively, the two modules do not show
target triple = "x86_64-pc-linux-gnu"
@big = global i8192 -1
@three = global i8192 3
define i32 @f() {
  %a = load i8192, ptr @big
  %b = load i8192, ptr @three
  %q = udiv i8192 %a, %b
  %r = trunc i8192 %q to i32
  ret i32 %r
}

;; address-below-null instsimplify
; says: does the same
define ptr @f() {
  %r = getelementptr i8, ptr null, i8 -2
  ret ptr %r
}

;; narrow-index
; says: does the same
target datalayout = "e-p:32:32:32:16"
define i32 @f(i16 %x) {
  %at = getelementptr i8, ptr null, i16 %x
  %r = ptrtoint ptr %at to i32
  ret i32 %r
}

;; lanes-with-a-wider-alignment
; says: stores through a value that LLVM leaves open
target datalayout = "e-f16:32"
define void @f(ptr %p, half %x) {
  %at = getelementptr <4 x half>, ptr %p, i64 0, i64 2
  store half %x, ptr %at, align 2
  ret void
}

;; preferred-alignment-of-a-pointer
; says: does the same
target datalayout = "e-p:64:64:128"
@slot = global ptr null
define ptr @f() {
  %r = load ptr, ptr @slot
  ret ptr %r
}

; ---- A stand-in breaks its own declaration.

;; old-writeonly
; says: not compared: the calls to @set_mode
declare void @set_mode(i32) writeonly inaccessiblememonly nounwind willreturn
define void @f(i32 %x) {
  call void @set_mode(i32 %x)
  call void @set_mode(i32 %x)
  ret void
}

;; exits-but-will-return
; says: both to return and not to
declare void @exit(i32) nounwind willreturn memory(none)
define i32 @f(i32 %x) {
  call void @exit(i32 %x)
  ret i32 %x
}

;; never-returns-and-has-no-effect
; says: neither to return nor to have an effect
declare void @spin() noreturn nounwind memory(none)
define i32 @f(i32 %x) mustprogress {
  %stop = icmp eq i32 %x, 1
  br i1 %stop, label %stuck, label %out
stuck:
  call void @spin()
  unreachable
out:
  ret i32 %x
}

;; range-at-one-call
; says: does the same
declare i32 @next()
define i32 @f(i1 %c) {
  br i1 %c, label %a, label %b
a:
  %x = call range(i32 10, 20) i32 @next()
  ret i32 %x
b:
  %y = call i32 @next()
  ret i32 %y
}

;; two-ranges-for-one-result
; says: does the same
declare i32 @hash(i32) nounwind willreturn memory(none)
define i32 @f(i32 %x) {
  %a = call range(i32 0, 100) i32 @hash(i32 %x)
  %b = call range(i32 50, 100) i32 @hash(i32 %x)
  %r = sub i32 %a, %b
  ret i32 %r
}

;; byval-from-another-buffer
; says: does the same
declare void @take(ptr byval(i128) align 4)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
define void @f(ptr noalias align 4 %to, ptr noalias align 4 %from) {
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %to, ptr align 4 %from, i64 16, i1 false)
  call void @take(ptr byval(i128) align 4 %to)
  ret void
}

;; returned
; says: cannot check, so the fault may be the module's: returned
declare i32 @same(i32 returned)
define i32 @f(i32 %x) {
  %r = call i32 @same(i32 %x)
  ret i32 %r
}

;; allocator
; says: cannot check, so the fault may be the module's: "alloc-family", allockind
declare ptr @grab(i64) allockind("alloc,zeroed") allocsize(0) "alloc-family"="grab"
define i32 @f() {
  %p = call ptr @grab(i64 4)
  %r = load i32, ptr %p
  ret i32 %r
}

;; speculatable
; says: cannot check, so the fault may be the module's: speculatable
declare i32 @half(i32 noundef range(i32 0, 8)) nounwind willreturn memory(none) speculatable
define i32 @f(i32 %x) {
top:
  %small = icmp ult i32 %x, 8
  br i1 %small, label %call, label %join
call:
  %h = call i32 @half(i32 %x)
  br label %join
join:
  %r = phi i32 [ %h, %call ], [ 0, %top ]
  ret i32 %r
}
