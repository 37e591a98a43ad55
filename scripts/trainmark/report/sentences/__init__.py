"""Puts the results of the analysis into words."""
