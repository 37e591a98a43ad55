"""Turns extracted runs into intervals, tables and verdicts. It returns data, and reads and writes no file."""
