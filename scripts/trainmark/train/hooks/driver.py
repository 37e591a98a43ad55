"""Decides which hook drives the clock in a process that has several, as one of Keras on PyTorch does."""

_claims: "list[str]" = []


def claim(hook: str) -> bool:
    """Tell whether this hook may drive the clock. The first to ask may, for the rest of the process."""
    if not _claims:
        _claims.append(hook)
    return not is_taken_from(hook)


def is_taken_from(hook: str) -> bool:
    """Tell whether another hook drives the clock, so that this one should stand back."""
    return bool(_claims) and _claims[0] != hook
