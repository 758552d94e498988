"""All of `cfgcut reduce` that lies around the search: the user's test, and the files on disk.

`job` is the top. `choosing` opens the input and its `judge`, which for a command is `external`. A
`session` runs the search and confirms its steps, with a `journal` to resume from and an `output` to
save to.
"""
