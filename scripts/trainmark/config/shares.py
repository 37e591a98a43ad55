"""Reads a percentage as people type it."""

import re


def parse_share(text: str) -> float | None:
    """Return 0.05 for 5%, 5 or 0.05. Other text gives None, as does a bare 0.5 to 1, which is ambiguous."""
    match = re.fullmatch(r"\s*±?(\d+\.?\d*|\.\d+)\s*(%?)\s*", text)
    if not match or float(match[1]) >= 100 or (not match[2] and 0.5 <= float(match[1]) <= 1):
        return None
    return float(match[1]) / 100 if match[2] or float(match[1]) > 1 else float(match[1])
