"""What a run depends on beyond its cell's identity: how that is recorded, and whether it has changed.

recorder.py makes the record from what a hook has seen the run load, and changes.py compares it with today.
"""
