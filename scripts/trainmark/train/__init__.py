"""The code that runs inside a worker. It needs only NumPy and its framework."""
