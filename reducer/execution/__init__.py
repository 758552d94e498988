"""An interpreter of LLVM IR that knows when a run is undefined, and when it cannot tell.

It serves one question: does a compiled module do what its source did? Whatever LLVM leaves open
(an address, a NaN's bits, a fast-math result) is carried as a mark, which matches any value
and which no branch may depend on. So a difference that is reported is one that LLVM rules out.
"""
