"""An interpreter of LLVM IR that knows when a run is undefined, and when it cannot tell.

It serves one question: does a compiled module do what its source did? Whatever LLVM leaves open
(an address, a NaN's bits, a fast-math result) is carried as a mark, which no branch may depend on
and which counts neither as a difference nor as an agreement.

`meaning.py` offers it to `reducer.meaning`, which looks for inputs on which two modules differ.
`controls.py` checks that such a difference comes from the compiler, and not from an assumption.
"""
