"""The reduction passes. `table` lists them, and says in which order they run and why.

A pass is a function of the search. It makes candidates from `search.best` alone, offers them to
`search.first`, and returns when it has nothing more to offer. Making a candidate has no side
effect, since the search may ask for several ahead. A pass depends on no clock and no hash order, so
the same answers always lead to the same candidates.
"""
