"""This machine: its hardware, processes, interpreters, files and Horovod builds."""
