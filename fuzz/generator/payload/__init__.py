"""The instructions of generated programs.

`kernel` writes the code that every case has, and `values` what the features add to it. `callees`
and `coroutines` adapt it to functions and to coroutines. `steering`, with `counters` and `exits`,
writes the conditions. `convergent` and `events` add to a finished module.
"""
