"""What a capture computes, whatever its format.

`interface.py` says what an interpreter must offer, and `table.py` names the one for each format.
All else here is written against that interface: the input file, the search for an input on which
two modules differ, the report of such a witness, and the search for stale words in a buffer.
"""
