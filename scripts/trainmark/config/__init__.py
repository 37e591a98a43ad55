"""Declares each setting, and reads and checks a config file."""
