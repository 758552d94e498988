"""A campaign: numbered cases go out to workers in ranges, and their results are recorded in order.

Because of that order, progress is one number for each target, and what a campaign finds depends
neither on how many workers it had nor on how often it was killed.

A *finding* is all the cases with one target, kind and signature. Bugs can share a signature, so
each failing case is then *examined*. It is a *repeat* if a cause explains it, and otherwise it is
reduced. A *shape* is a distinct result of reducing, with its fixture, and a *cause* groups the
shapes that no evidence tells apart. *Advice* is the list of causes that a guided campaign steers
away from.
"""
