"""Times the steps of an unedited PyTorch script, which includes those of Trainer and Lightning.

patches.py tells watcher.py what the script does, which keeps that as the records of events.py. At each
update of the weights, evaluation.py sets apart what was no training, and counting.py counts the rest.
A step that repeats the last one is only compared with it, by routine.py.
"""


def install() -> None:
    """Start to watch. PyTorch must have been imported, and no optimizer made yet."""
    from trainmark.train.hooks.pytorch.patches import patch_pytorch
    from trainmark.train.hooks.pytorch.watcher import Watcher

    patch_pytorch(Watcher())
