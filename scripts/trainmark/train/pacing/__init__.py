"""The one clock, for built-in training and for users' loops.

`interval.py` measures. `warm_up.py`, `cycles.py` and `turn_length.py` are the rules for what is measured.
Built-in training applies them in `stopwatch.py`. A user's loop calls `clock.py`, and its runner applies them.
"""
