"""Measures and controls the processes of this machine."""
