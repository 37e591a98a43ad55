"""The one reader of a cell's shell and Python text. It runs none of that code.

Reading can only guess, so prefer a run's record (`Run.loaded`). The reader is for what has to be known before
a run, and for what the hook cannot see: shells, variables, and a Python that drops our PYTHONPATH.
"""
