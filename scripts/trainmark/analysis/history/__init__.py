"""Finds the changes in the stored results of a cell over time."""
