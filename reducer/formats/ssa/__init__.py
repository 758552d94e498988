"""One model of programs in SSA form, with each kind of edit written once over it.

LLVM IR, SPIR-V and XIR each supply a reader, a writer and a `Dialect`, which knows their types,
their instructions and their rules of validity. An edit deletes or rewires what it likes, and hands
the function to `repair.repair_function`, which makes it valid again or gives it up. Read `model`,
`document` and `repair` first. Most of the other modules are one edit each.

The words that this package uses:

- An *exit* is a terminator. Its *roles* are the merge, continue target and body that it declares,
  which are not edges. Its *action* is what it computes besides, such as an invoke's call.
- A *replacement* is the value that an edit names for the uses of a deleted one. A *substitute* is
  the value that those uses get: the replacement if that is valid, or else one that the repair
  finds.
- A value is *dead* if no side effect and no exit depends on it.
- A function's *name* is its id in the file, and its *title* is what the outline calls it. They
  differ in SPIR-V and XIR, whose ids are numbers.
"""
