"""Code that runs inside the user's own interpreter, from Python 3.8 on.

It imports next to nothing, not even pathlib, since every process of a command pays for that when it starts.
"""
