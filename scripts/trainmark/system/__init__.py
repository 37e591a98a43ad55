"""This machine: its hardware, network, processes, interpreters and files."""
