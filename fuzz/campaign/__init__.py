"""A campaign: numbered cases go out to workers in ranges, and their results are recorded in order.

Because of that order, progress is one number for each target, and what a campaign finds depends
neither on how many workers it had nor on how often it was killed.

A *finding* is all the cases with one target, kind and signature. A *sample* is one of them that is
chosen to be reduced, and a *shape* is a distinct result of that, with its fixture. A *cause* groups
the shapes that no evidence tells apart, and a *repeat* is a sample that matches a known cause.
*Advice* is the list of causes that a guided campaign steers away from.
"""
