"""Applies patterns to the text of a log, and reduces their matches to numbers."""
