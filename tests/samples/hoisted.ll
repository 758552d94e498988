; LLVM 22's structurizecfg hoists %frozen out of its arm, and the wrong value reaches the phi.
declare void @note(i32)

define i32 @f(i32 %a, i32 %b, i32 %way) {
entry:
  %low = and i32 %way, 3
  call void @note(i32 %low)
  switch i32 %low, label %inner [ i32 0, label %join
                                  i32 1, label %arm ]
inner:
  %odd = icmp eq i32 %low, 3
  br i1 %odd, label %arm, label %early
early:
  ret i32 0
arm:
  %frozen = freeze i32 %b
  br label %join
join:
  %value = phi i32 [ %frozen, %arm ], [ %a, %entry ]
  br label %exit
exit:
  ret i32 %value
}
