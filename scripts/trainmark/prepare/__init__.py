"""One-time work before any run: the Horovod build, and downloads."""
