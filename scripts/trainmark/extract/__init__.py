"""Stored runs and patterns -> a table of numbers."""
