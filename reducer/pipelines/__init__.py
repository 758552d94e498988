"""The passes that one run of `opt`, `llc` or `spirv-opt` applies, and the search for a guilty one.

`reduce --isolate` applies them to the user's command, and a campaign to a stage of a chain.
"""
