"""Turns stored runs and their patterns into a table of numbers."""
