"""Generates the manual's reference pages from the declarations in the code. It is no part of the wheel."""
