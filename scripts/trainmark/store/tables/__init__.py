"""Reads and writes the CSV files of a report."""
