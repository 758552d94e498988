; One of each thing that the reader has to get right.
source_filename = "features; with %marks and a }"

%0 = type { i32, ptr }
%pair = type { i32, %0 }
$"odd name" = comdat any

@0 = private constant [8 x i8] c"a;b %1 }", align 1
@1 = internal global i32 7
@table = internal constant [2 x ptr] [ptr blockaddress(@jumps, %3), ptr blockaddress(@jumps, %5)]
@another_name = alias i32 (i32), ptr @unnamed

declare i32 @step(i32)
declare i32 @personality(...)
declare void @llvm.lifetime.start.p0(ptr)

define i32 @unnamed(i32) { %2 = alloca %0, align 8
  call void @llvm.lifetime.start.p0(ptr %2)
  call i32 @step(i32 %0)
  %pair = getelementptr inbounds %pair, ptr %2, i32 0, i32 1
  %4 = load %0, ptr %pair
  %5 = extractvalue %0 %4, 0
  %6 = icmp slt i32 %5, %3 br i1 %6, label %7, label %"the end; really", !prof !0
  store i32 %0, ptr @1
  br label %"the end; really"
"the end; really":
  %"é" = phi i32 [ %0, %1 ], [ %5, %7 ]
  ret i32 %"é"
}

define i32 @jumps(i32 %0, ptr %1) {
  indirectbr ptr %1, [label %3, label %5]

3:
  %4 = call i32 @step(i32 %0)
  br label %5

5:
  %6 = phi i32 [ 0, %2 ], [ %4, %3 ], [ %7, %5 ], [ %7, %5 ]
  %7 = add nsw i32 %6, 1
  switch i32 %7, label %5 [
    i32 -3, label %5
    i32 9, label %8
  ], !llvm.loop !1

8:
  callbr void asm "jmp ${0:l}", "!i"() to label %9 [label %11]

9:
  %10 = load atomic i32, ptr @1 seq_cst, align 4
  ret i32 %10

11:
  unreachable

dead:
  br label %11
}

define linkonce_odr i32 @"odd name"(i32 noundef %n) #0 comdat personality ptr @personality {
entry:
  %first = invoke i32 @step(i32 %n)
          to label %next unwind label %pad
next:
  %seen = phi i32 [ %first, %entry ], [ %second, %next ]
  %second = invoke i32 @another_name(i32 %seen) [ "deopt"(ptr @0) ]
          to label %next unwind label %pad
pad:
  %caught = landingpad { ptr, i32 }
          cleanup
          catch ptr null
  %kind = extractvalue { ptr, i32 } %caught, 1
  %mine = icmp eq i32 %kind, %n
  br i1 %mine, label %done, label %again
again:
  resume { ptr, i32 } %caught
done:
  %last = musttail call i32 @step(i32 %kind)
  ret i32 %last
}

attributes #0 = { noinline optnone "frame-pointer"="all" }

!0 = !{!"branch_weights", i32 1, i32 9}
!1 = distinct !{!1}
