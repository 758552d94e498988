"""A campaign: numbered cases go out to workers in ranges, and their results are recorded in order.

Because of that order, progress is one number for each target, and what a campaign finds depends
neither on how many workers it had nor on how often it was killed.
"""
