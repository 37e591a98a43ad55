"""Extracted runs -> intervals, tables, findings and every verdict. Reads and writes no file."""
