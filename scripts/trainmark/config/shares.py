"""A share as people type it."""

import re


def parse_share(text: str) -> float | None:
    """5%, 5 and 0.05 are the same. None for other text, and for a bare 0.5 to 1, which could be either."""
    match = re.fullmatch(r"\s*±?(\d+\.?\d*|\.\d+)\s*(%?)\s*", text)
    if not match or float(match[1]) >= 100 or (not match[2] and 0.5 <= float(match[1]) <= 1):
        return None
    return float(match[1]) / 100 if match[2] or float(match[1]) > 1 else float(match[1])
