"""LuisaCompute's XIR: interchange text, which can be reduced, and debug dumps, which are read."""
