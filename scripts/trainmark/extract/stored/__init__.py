"""Reads the results of earlier runs, other tags and other machines."""
