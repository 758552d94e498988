"""Judges a user's own lowering of coroutines. docs/lowerings.md has the contract.

The compiler's output is one *stage kernel*, which has the input's buffers and a frame. Each call
runs one stage. The frame's first word is the token, which is 0 before the first stage and after the
last. cfgcut knows nothing else of the frame, or of how the stages are numbered.

- `inputs` writes the coroutine that the compiler gets.
- `kernel` is the contract in code. `interpreted` implements it for `.cfg` and XIR, and `llvm` for
  LLVM IR.
- `stages` puts a stage kernel under the schedulers, and `trial` under the oracles.
- `runner` ends a chain with all that.
"""
