"""Why a user's loop, under `trainmark.timed` or `timed: true`, gives no number."""

from trainmark.messages import Message

_ADD_THE_LINE = "import trainmark, and write its loop as: for batch in trainmark.timed(loader, samples=N):"


class LoopProblem(Message):
    """Each of these makes a run invalid."""

    TIMED_NEVER_CALLED = (
        "{setting} is for trainmark.timed, which the program never called",
        "To time it as it is, add timed: true. To pass {setting} to the command, move it under params, and "
        "write {{{setting}}} there",
    )
    NO_FRAMEWORK_SEEN = (
        "no training step was seen, since no Python that trainmark could watch imported PyTorch or Keras",
        "Python is not watched under -I, -E or -S, or where a script replaces PYTHONPATH: write "
        f"PYTHONPATH=src:$PYTHONPATH there. In any other program, {_ADD_THE_LINE}",
    )
    NO_STEP_SEEN = (
        "no training step was seen: no optimizer of PyTorch made an update, and Keras' fit was not called",
        f"In the script, {_ADD_THE_LINE}",
    )
    NO_OPTIMIZER = (
        "no training step was seen: {passes} backward passes ran, and no optimizer of PyTorch made an update",
        f"In the script, {_ADD_THE_LINE}",
    )
    KERAS_STEPS_UNSEEN = (
        "the updates of this fit cannot be counted, because {reason}",
        "Set steps_per_execution=1, or time a loop of your own with trainmark.timed",
    )
    ENDED_IN_WARM_UP = (
        "the training loop ended after {steps} steps of warm-up",
        "Let it train for longer, or shorten the warm-up, as in: warmup: 2",
    )
    NO_SAMPLES_COUNTED = "trainmark.timed counted no samples", "Check its `samples`"
    EMPTY_STEPS = (
        "its steps take no time beyond getting the batch, so no training was timed",
        "If the batches are collected first, as by list(), train inside the loop over trainmark.timed "
        "instead",
    )
    READ_AHEAD = (
        "its batches were read ahead of the training: the loop over trainmark.timed worked on them for "
        "{inside:.2g} s, and the program for {outside:.2g} s outside it",
        "Put trainmark.timed around whatever collects or prefetches the batches, and train inside that loop",
    )


# A hook runs under any Python, and so names its problem by the code.
REFUSALS_OF_HOOKS = {each.code: each for each in (LoopProblem.NO_OPTIMIZER, LoopProblem.KERAS_STEPS_UNSEEN)}
