"""Finds tokens and passwords, and keeps them out of stored results and reports."""
