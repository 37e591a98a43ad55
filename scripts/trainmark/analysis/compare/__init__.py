"""Decides whether cells became faster or slower between two sets of runs."""
