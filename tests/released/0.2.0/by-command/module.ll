define void @f(i32 %v0, i32 %v1) {
  %v2 = sdiv i32 %v0, %v1
  ret void
}
