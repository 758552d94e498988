; LLVM 19 leaves a broken phi after fix-irreducible.
define void @f(i32 %v0, i1 %v1, i32 %v2) {
b0:
  br i1 %v1, label %b2, label %b1

b1:
  br i1 %v1, label %b2, label %b2

b2:
  %v3 = phi i32 [ %v2, %b1 ], [ %v2, %b1 ], [ %v0, %b0 ]
  br label %b1
}
