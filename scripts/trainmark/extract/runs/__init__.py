"""Gives each run its numbers, and judges whether they are valid."""
