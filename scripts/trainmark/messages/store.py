"""The wording of why a stored run cannot be used, and is measured again."""

from trainmark.messages import Message


class StoreProblem(Message):
    RECORD_DAMAGED = "{file} is damaged"
    LOG_MISSING = "{log} is missing"
    LOG_CUT_SHORT = "{log} is cut short", "Copy it again"
