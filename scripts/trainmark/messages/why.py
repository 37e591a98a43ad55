"""Why an explanation of a step's time says less than it could."""

from trainmark.messages import Message

_UNSPLIT = "so the step's own work is not split into phases and operators"


class WhyNote(Message):
    TOO_FEW_ROUNDS_FOR_A_CAUSE = (
        "A cause needs {least} rounds, and this rests on {rounds}",
        "Measure more repeats, or give it a larger --budget.",
    )
    TOO_FEW_PROFILES = (
        f"Only {{profiled}} of {{rounds:count round}} have a profile, {_UNSPLIT}",
        "Measure again with --why or why: true, and let the program train for a few seconds beyond its "
        "timed part.",
    )
    NO_PYTORCH_OPERATORS = f"No PyTorch operators ran, {_UNSPLIT}"
    EVERY_STEP_BEGINS_AN_EPOCH = f"Every profiled step began an epoch, {_UNSPLIT}", "Make the epochs longer."
    PROGRAM_HAS_A_PROFILER = f"The program has a profiler of its own, {_UNSPLIT}", "Turn that one off."
    PROFILER_FAILED = (
        f"PyTorch's profiler failed with {{error}}, {_UNSPLIT}",
        "It needs PyTorch 2.4 or later.",
    )
    INPUT_UNSEEN = (
        "No DataLoader was seen, so the time that the script takes to get its batches is part of `forward` "
        "or `other`"
    )
    STEPS_DIFFER_IN_WORK = (
        "A step holds {own:,.6g} {unit} and the reference's {reference:,.6g}, "
        "so all times are for {reference:,.6g} {unit}"
    )
