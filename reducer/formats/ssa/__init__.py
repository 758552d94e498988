"""One model of programs in SSA form, and each kind of edit written once over it.

LLVM IR, SPIR-V and XIR each supply a reader, a writer and a `Dialect`: their types, their
spellings and their rules of validity. An edit deletes or rewires what it likes and hands the
function to `repair.settle`, which makes it valid again or gives it up.
"""
