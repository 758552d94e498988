; llc 14 for AMDGPU: SI Peephole SDWA kills a register that is live out.
define amdgpu_kernel void @f(ptr addrspace(1) %v0, i32 %v1) {
b0:
  %v2 = call i32 @llvm.amdgcn.workitem.id.x()
  br label %b1

b1:
  br label %b2

b2:
  store i32 %v1, ptr addrspace(1) %v0
  %v3 = load i32, ptr addrspace(1) %v0
  %v4 = xor i32 %v2, %v3
  %v5 = and i32 %v4, 255
  %v6 = icmp ult i32 %v5, 89
  br i1 %v6, label %b1, label %b3

b3:
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
