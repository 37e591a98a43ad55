"""Lets paired runs take turns, and steers their timed loops."""
