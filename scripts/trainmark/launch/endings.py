"""The former name of exit_status.py."""

from trainmark.launch.exit_status import classify

__all__ = ["classify"]
