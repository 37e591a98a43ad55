"""What has changed since a run was measured, and why the record of a run voids its numbers."""

from collections.abc import Iterable

from trainmark.messages import Message
from trainmark.schema.diagnostic import Diagnostic

_RUN_AGAIN = "Run again to measure the new state"


class ChangeMessage(Message):
    """Each of these makes a stored run stale."""

    FILE_EDITED = "{name} was edited"
    FILE_GONE = "{name} is gone"
    FILE_NEW = "{name} is new"
    FOLDER_CHANGED = "the folder {name} has other files"
    # Of a package, of Python, of a variable or of a part of the hardware.
    VALUE_CHANGED = "{name} was {old}, and is {new}"
    HOST_LEFT_OUT = "it ran on {name}, which is not among the hosts"
    HIDDEN_VALUE_CHANGED = "{name} has another value"
    PACKAGE_FILES_CHANGED = "the files of {name} {version} have changed"
    MODULE_INSTALLED = "the module {name}, which it looked for, is installed now"
    TUNING_WITHDRAWN = "the tuning {name} is no longer used where {condition}"
    SYNTHETIC_TUNING_WITHDRAWN = (
        "trainmark synthetic no longer uses the tuning onednn where a batch holds one sample"
    )
    STORED_WITH_WARNING = "an earlier release stored it with a warning"
    EARLIER_CLOCK = "an earlier release timed it with a clock that could leave steps out"
    MORE_CHANGES = "and {count} more"


class RecordMessage(Message):
    """Each of these leaves a run without numbers."""

    INPUT_EDITED_DURING_RUN = (
        "the input {names} changed during the run",
        f"{_RUN_AGAIN}. If the program itself writes there, leave that out of inputs",
    )
    CODE_EDITED_DURING_RUN = "{names} changed during the run", _RUN_AGAIN
    HOROVOD_UNSYNCHRONISED = (
        "Horovod {version} is not trainmark's build, and under Keras 3 its DistributedOptimizer "
        "does not synchronise the ranks",
        "To get ours, run: pip uninstall horovod. Or install tf-keras, set TF_USE_LEGACY_KERAS=1, "
        "and reach Keras through tf.keras",
    )


def describe_changes(changes: Iterable[Diagnostic]) -> str:
    return "; ".join(map(str, changes))
