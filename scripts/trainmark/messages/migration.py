"""What the planner says where it reads a config as an earlier release did."""

from trainmark.messages import Message


class MigrationMessage(Message):
    KEPT_ALL_SWITCHES_OFF = (
        "An earlier release took {switches:list} all being false for `tuning: false`, and stored these cells "
        "so. They keep all tuning off",
        "Write `tuning: false`; or, to turn off only the switches named, name another as true.",
    )
