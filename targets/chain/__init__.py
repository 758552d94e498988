"""The mechanism that most targets share: a module is written, compiled in stages, and run.

    module ─▶ form ─▶ stage ─▶ stage ─▶ runner ─▶ verdict

`definition` is what a target declares. `checking` gives each case its verdict, `blaming` finds the
guilty part of a failure, and `reproducing` writes it down as a shell command. `chain` joins these
into a `Target`. Beneath them, `routes` takes files through the stages.
"""
