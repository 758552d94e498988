"""One model of programs in SSA form, and each kind of edit written once over it.

LLVM IR, SPIR-V and XIR each supply a reader, a writer and a `Dialect`: their types, their
spellings and their rules of validity. An edit deletes or rewires what it likes and hands the
function to `repair.settle`, which makes it valid again or gives it up.

The words that this package uses:

- An *exit* is a terminator. Its *roles* are the merge, continue target and body that it declares,
  which are not edges. Its *action* is what it computes besides, such as an invoke's call.
- An *heir* is the value that an edit names to replace a deleted one. A *stand-in* is any value that
  replaces it: the heir, or else what the repair finds.
- A value is *idle* if no effect and no exit depends on it. A global that an edit left unused is an
  *orphan*.
- A function is *free* if nothing calls it, so that its signature may change in any way.
- A function's *name* is its id in the file, and its *title* is what the outline calls it.
"""
